"""Flags and output that several commands share."""

import json
from pathlib import Path
from typing import Annotated, Any

from typer import Option

AGENTS_HELP = (
    "An agent is random, minimax (depth, heuristic, ties, threads), search (depth, nodes, seconds), mcts "
    "(simulations), perfect (nodes), value (depth), policy or ppo, with any parameters as in "
    "minimax:depth=3,heuristic=orb; "
    "or the path of a saved agent (.safetensors, or a Stable-Baselines3 .zip)."
)
_RULES = "paper or classic, and rows x columns from 2x2 to 20x20, as in classic-9x6."

RulesFlag = Annotated[str, Option("--rules", help=_RULES)]
OptionalRules = Annotated[
    str | None, Option("--rules", help=f"{_RULES} Default: the book's, agent's or run's own, or paper-5x5.")
]
Seed = Annotated[int, Option(help="Fixes every random choice.")]
Threads = Annotated[int | None, Option(help="Default: all cores.")]
Cluster = Annotated[str | None, Option(metavar="ADDRESS", help="Play on this Dask cluster. Needs the cluster extra.")]
BookFile = Annotated[
    Path | None, Option("--book", help="An opening book made by `openings`. Default: the shipped one.")
]
Part = Annotated[str, Option(help="Of the book: evaluation, or validation or training for tuning.")]
CsvFile = Annotated[Path | None, Option("--csv", help="Write one row a game to this new file.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]


def show(text: object, data: Any, as_json: bool) -> None:
    print(json.dumps(data, indent=2) if as_json else text, flush=True)


def check_outputs(*paths: Path | None) -> None:
    """Refuse before the work, not after it."""
    from chain_reaction_env.files import check_writable

    given = [check_writable(path).resolve() for path in paths if path]
    if len(set(given)) < len(given):
        raise ValueError("two outputs have the same file name: give each its own")
