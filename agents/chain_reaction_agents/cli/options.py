"""The flags that several commands share, and helpers for their output."""

import contextlib
import json
import shlex
import subprocess
import sys
from pathlib import Path
from re import Pattern
from typing import Annotated, Any

from typer import Context, Option

from ..catalogue import BUILT_IN

_AGENT_LIST = [f"{name} ({entry.parameters})" if entry.parameters else name for name, entry in BUILT_IN.items()]
AGENTS_HELP = (
    f"An agent is one of these names, with any of its parameters: {', '.join(_AGENT_LIST)}. Each also takes epsilon, "
    "its share of random moves, as in minimax:depth=3,epsilon=0.1. Minimax's heuristic is cell, orb or your own "
    ".py file. An agent may also be a path: a run's folder, a .safetensors file, a Stable-Baselines3 .zip, or a .py "
    "file that sets `agent`."
)
_RULES_HELP = (
    "The rules: an id such as ChainReaction-7x7, or a variant and a board size such as paper-5x5. The size is rows x "
    "columns, from 2x2 to 20x20. Add the number of players if there are more than two, as in classic-9x6-4p. Add -lost "
    "if an exploding cell's surplus orbs are lost, as in paper-5x5-lost."
)

RulesFlag = Annotated[str, Option("--rules", help=_RULES_HELP)]
OptionalRules = Annotated[
    str | None,
    Option("--rules", help=f"{_RULES_HELP} Default: the rules of the book, agent or run, or else paper-5x5."),
]
Seed = Annotated[int, Option(help="Fixes every random choice.")]
Threads = Annotated[int | None, Option(help="The number of threads. Default: one for each core.")]
Cluster = Annotated[str | None, Option(metavar="ADDRESS", help="Play on this Dask cluster. Needs the cluster extra.")]
BookFile = Annotated[
    Path | None, Option("--book", help="An opening book made by `openings`. Default: the shipped book.")
]
Part = Annotated[
    str, Option(help="Which part of the book to play: evaluation for results, validation or training to tune.")
]
CsvFile = Annotated[Path | None, Option("--csv", help="Write one row for each game to this new CSV file.")]
Forfeit = Annotated[bool, Option("--forfeit", help="An agent that fails forfeits that game, and the match goes on.")]
MoveSeconds = Annotated[float | None, Option(help="The time limit for each move. A late move forfeits its game.")]
Megabytes = Annotated[float, Option(help="The memory limit for a .py agent that runs in its own process.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace the output of an earlier run of this command.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]


def show(text: object, data: Any, as_json: bool) -> None:
    print(json.dumps(data, indent=2) if as_json else text, flush=True)


def prints_to_stderr() -> contextlib.AbstractContextManager[Any]:
    """Inside this context, `print` goes to standard error, so that agents' messages never mix with the results."""
    return contextlib.redirect_stdout(sys.stderr)


def claim_outputs(context: Context, overwrite: bool, *outputs: tuple[Path | None, Pattern[bytes]]) -> None:
    """Reserve a command's output files until the command ends.

    Each output is a pair (path, mark). The path is None if that output was not asked for. The mark is a pattern that
    recognises this package's files of that kind. A file that does not match the mark is never overwritten.
    """
    from ..plumbing.outputs import Output

    given = [(path, mark) for path, mark in outputs if path]
    if len({path.resolve() for path, _ in given}) < len(given):
        raise ValueError("two outputs have the same file name: give each its own")
    for path, mark in given:
        context.with_resource(Output(path, mark, overwrite))


def quoted(path: Path | str) -> str:
    """`path` as it must be typed in this system's shell. Windows is a special case: cmd.exe has no single quotes."""
    return subprocess.list2cmdline([str(path)]) if sys.platform == "win32" else shlex.quote(str(path))
