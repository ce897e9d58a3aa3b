"""What the page calls each agent."""

import os
from pathlib import Path

from chain_reaction_env.agents.sources import as_text, source_of

# By spec: a plain name, and a line that says what it is
BUILT_IN = {
    "random": ("Random", "Plays any legal move."),
    "minimax:depth=1": ("One move ahead", "Takes the most cells that it can now."),
    "minimax:depth=2": ("Two moves ahead", "Counts cells after its move and your reply."),
    "minimax:depth=3": ("Three moves ahead", "Counts cells three moves on."),
    "minimax": ("The paper's agent", "Counts cells five moves on. The paper calls it Cell."),
    "minimax:depth=7": ("Seven moves ahead", "Counts cells seven moves on."),
    "mcts": ("Monte Carlo", "Plays out 1,000 random games before each move."),
    "ppo": ("PPO network", "A neural network that learned by playing itself. It does not look ahead."),
    "klent": ("KLENT network", "A neural network that learned each move's value. It does not look ahead."),
    "policy": ("Taught network", "A neural network that learned from a search. It does not look ahead."),
    "ppo-features": ("PPO with features", "A small neural network that is told what each move leads to."),
    "value:depth=1": ("Learned judge", "Judges the position after each move by what it learned in self-play."),
    "value:depth=3": ("Learned judge, 3 ahead", "Looks three moves ahead, and judges by what it learned."),
    "value:depth=5": ("Learned judge, 5 ahead", "Looks five moves ahead, and judges by what it learned."),
    "search": ("Deep search", "Looks as far ahead as 20,000 positions allow."),
    "perfect": ("Solver", "Plays a proven win where it knows one, and otherwise searches."),
    "alphazero": ("AlphaZero", "A neural network that guides a search."),
}


def tidy_spec(spec: str) -> str:
    """One spelling for all of an agent's, such as `run`, `./run/` and `run/agent.safetensors`."""
    name, listed, file, gives_heuristic_to = source_of(spec)
    if file and not gives_heuristic_to:
        path = Path(os.path.abspath(file.parent if file.name == "agent.safetensors" else file))  # noqa: PTH100
        name = as_text(path.relative_to(Path.cwd()) if Path.cwd() in path.parents else path)
    return f"{name}:{listed}" if listed else name


def built_in(spec: str) -> dict[str, str]:
    name, about = BUILT_IN[spec]
    return {"id": spec, "name": name, "about": about}


def own_agents(specs: list[str]) -> dict[str, dict[str, str]]:
    """Those that `--agent` gave. Any that would share a name go by their whole specs."""
    names = list(map(_short_name, specs))
    described = {}
    for spec, name in zip(specs, names, strict=True):
        unique = name if names.count(name) == 1 else spec
        own = {"id": spec, "name": unique, "about": "The agent that you gave to --agent."}
        described[spec] = built_in(spec) if spec in BUILT_IN else own
    return described


def _short_name(spec: str) -> str:
    """A file's name or, for `entries/ann/agent.py`, its folder's."""
    name, _, file, gives_heuristic_to = source_of(spec)
    if not file or gives_heuristic_to:
        return spec
    path = Path(name)
    return path.parent.name if path.stem == "agent" and path.parent.name else path.name
