"""The command `solve`."""

import contextlib
import re
import sys
from pathlib import Path
from typing import Annotated

from typer import Context, Option

from .options import Json, Overwrite, RulesFlag, Threads, claim_outputs, show

_PLAYERS = "the first player (0)", "the second player (1)"


def solve(
    context: Context,
    rules: RulesFlag = "paper-5x5",
    moves: Annotated[
        str, Option(help='The moves so far, as cell numbers (row * columns + column), as in "12 6".')
    ] = "",
    seconds: Annotated[float, Option(help="The time budget. With --resume, it includes the time already spent.")] = 60,
    megabytes: Annotated[float, Option(help="The memory budget of the search.")] = 1024,
    out: Annotated[Path | None, Option(help="Write the winning strategy to this new proof file.")] = None,
    resume: Annotated[bool, Option("--resume", help="Continue the search that was saved beside --out.")] = False,
    overwrite: Overwrite = False,
    threads: Threads = None,
    cluster: Annotated[str | None, Option(metavar="ADDRESS", help="Search on this Dask cluster.")] = None,
    verify: Annotated[
        Path | None, Option(help="Instead of searching, check this proof file against every defence.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Find who wins with perfect play, or check a proof.

    The answer is a win, a loss, or unknown if the search ends without a proof. With --out, the search is kept in
    OUT.search until there is a proof.
    """
    from chain_reaction_env import State

    from ..solving.proof import PROOF
    from ..solving.saved_search import SEARCH
    from ..solving.solver import solve

    if verify:
        return _verify(verify, as_json)
    search_file = out.with_name(f"{out.name}.search") if out else None
    claim_outputs(context, overwrite, (out, PROOF.mark))
    # Reserve `search_file` too, since this command deletes it once there is a proof.
    # An earlier search in that file is not an error here. The solver decides whether to resume, replace or refuse it.
    overwrite_search = True
    claim_outputs(context, overwrite_search, (search_file, SEARCH.mark))
    # The moves may be separated by spaces, commas or semicolons, and may be in square brackets.
    words = re.findall(r"[^\s,;\[\]]+", moves)
    if not all(word.isdecimal() for word in words):
        raise ValueError(f'--moves must be cell numbers, as in "12 6", not {moves!r}')
    played = tuple(map(int, words))
    state = State.from_moves(rules, played)
    try:
        solution = solve(
            state,
            seconds,
            megabytes,
            threads=threads,
            cluster=cluster,
            checkpoint=search_file,
            resume=resume,
            overwrite=overwrite and not resume,
            progress=True,
        )
    except (KeyboardInterrupt, ConnectionError):
        if search_file and search_file.exists():
            print(f"The search is kept in {search_file}: add --resume to go on.", file=sys.stderr)
        raise
    if solution.winner is None:
        advice = {"time": "raise --seconds", "memory": "raise --megabytes", "repetition": "play may repeat for ever"}
        assert solution.stopped_by  # a search that finds no winner always gives the reason
        text = f"Unknown: stopped by {solution.stopped_by}; {advice[solution.stopped_by]}"
        resuming_helps = search_file is not None and solution.stopped_by != "repetition"
        text += ", and add --resume." if resuming_helps else "."
    else:
        ending = "." if solution.move is None else f", by playing {solution.move}."
        text = f"{_PLAYERS[solution.winner].capitalize()} wins{ending}"
    text += f" Searched {solution.nodes:,} positions in {solution.seconds:.1f} s."
    data = {name: getattr(solution, name) for name in ("outcome", "winner", "move", "nodes", "seconds", "stopped_by")}
    show(text, {"rules": str(solution.state.rules), "moves": played, **data}, as_json)
    if out and search_file and solution.winner is not None:
        proof = solution.proof(played)
        proof.save(out, overwrite)
        with contextlib.suppress(PermissionError):  # Windows raises this if another program has the file open
            search_file.unlink()
        print(f"Wrote a strategy of {len(proof.replies):,} positions to {out}", file=sys.stderr)


def _verify(path: Path, as_json: bool) -> None:
    from chain_reaction_env.plumbing.formats import reading

    from ..solving.proof import Proof

    proof = Proof.load(path)
    with reading(f"{path} is rejected"):  # if the proof is wrong, the error's message starts with this text
        verified = proof.verify()
    start = f"after {' '.join(map(str, proof.moves))}" if proof.moves else "from the empty board"
    text = (
        f"Verified: {_PLAYERS[proof.winner]} wins {proof.rules} {start}, within {verified.longest_game} plies, "
        f"by a strategy of {verified.positions:,} positions."
    )
    show(text, {"rules": str(proof.rules), "moves": proof.moves, "winner": proof.winner, **verified._asdict()}, as_json)
