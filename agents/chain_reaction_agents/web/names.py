"""What the page calls each agent."""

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


OFFERS = _offers_by_spec()


def tidy_spec(spec: str) -> str:
    """One spelling for all of an agent's, such as `run`, `./run/` and `run/agent.safetensors`."""
    name, listed, file, gives_heuristic_to = source_of(spec)
    if file and not gives_heuristic_to:
        path = Path(os.path.abspath(file.parent if file.name == "agent.safetensors" else file))  # noqa: PTH100
        name = as_text(path.relative_to(Path.cwd()) if Path.cwd() in path.parents else path)
    return f"{name}:{listed}" if listed else name


def built_in(spec: str) -> dict[str, str]:
    return {"id": spec, "name": OFFERS[spec].name, "about": OFFERS[spec].about}


def own_agents(specs: list[str]) -> dict[str, dict[str, str]]:
    """Those that `--agent` gave. Any that would share a name go by their whole specs."""
    names = list(map(_short_name, specs))
    described = {}
    for spec, name in zip(specs, names, strict=True):
        unique = name if names.count(name) == 1 else spec
        own = {"id": spec, "name": unique, "about": "The agent that you gave to --agent."}
        described[spec] = built_in(spec) if spec in OFFERS else own
    return described


def _short_name(spec: str) -> str:
    """A file's name or, for `entries/ann/agent.py`, its folder's."""
    name, _, file, gives_heuristic_to = source_of(spec)
    if not file or gives_heuristic_to:
        return spec
    path = Path(name)
    return path.parent.name if path.stem == "agent" and path.parent.name else path.name
