"""The names and descriptions that the web page shows for the agents.

A spec is the text that names an agent, such as "minimax:depth=3" or a file's path.
"""

import os
from pathlib import Path

from chain_reaction_env.agents.sources import as_text, source_of

from ..catalogue import BUILT_IN, Offer


def _offers_by_spec() -> dict[str, Offer]:
    offers = {}
    for name, entry in BUILT_IN.items():
        for offer in entry.offers:
            spec = f"{name}:{offer.parameters}" if offer.parameters else name
            offers[spec] = offer
    return offers


OFFERS = _offers_by_spec()  # maps the spec of each built-in agent on the page to its name and description


def tidy_spec(spec: str) -> str:
    """Return the canonical spelling of a spec. For example, `./run/` and `run/agent.safetensors` both become `run`."""
    name, parameters, file, gives_heuristic_to = source_of(spec)
    # A spec's file holds either a whole agent or a heuristic for a built-in agent. Only an agent's path is tidied.
    if file and not gives_heuristic_to:
        file_or_folder = file.parent if file.name == "agent.safetensors" else file
        path = Path(os.path.abspath(file_or_folder))  # noqa: PTH100
        if Path.cwd() in path.parents:
            path = path.relative_to(Path.cwd())
        name = as_text(path)
    return f"{name}:{parameters}" if parameters else name


def built_in(spec: str) -> dict[str, str]:
    """Describe a built-in agent for the page."""
    return {"id": spec, "name": OFFERS[spec].name, "about": OFFERS[spec].about}


def own_agents(specs: list[str]) -> dict[str, dict[str, str]]:
    """Describe the agents that were given with `--agent`. If two would share a name, each is named by its full spec."""
    names = list(map(_short_name, specs))
    described = {}
    for spec, name in zip(specs, names, strict=True):
        unique_name = name if names.count(name) == 1 else spec
        own = {"id": spec, "name": unique_name, "about": "The agent that you gave to --agent."}
        described[spec] = built_in(spec) if spec in OFFERS else own
    return described


def _short_name(spec: str) -> str:
    """Name an agent after its file, or after its folder if the path is like `entries/ann/agent.py`."""
    name, _, file, gives_heuristic_to = source_of(spec)
    if not file or gives_heuristic_to:
        return spec
    path = Path(name)
    return path.parent.name if path.stem == "agent" and path.parent.name else path.name
