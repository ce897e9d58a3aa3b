"""Search files, which store an unfinished solve so that it can be resumed.

A file holds the solve's progress, its cost networks if it has any (see `guidance.py`), and its memory. The memory
consists of proven wins and of "guesses", which estimate the work left in each position. Each win is stored as a board
and a "mark", which is the winning move plus 1.
"""

import dataclasses
import math

import numpy as np

from chain_reaction_env import Positions, Rules
from chain_reaction_env.kernels.cells import MAX_WORDS
from chain_reaction_env.plumbing.formats import Format, reading
from chain_reaction_env.plumbing.paths import FilePath
from chain_reaction_env.plumbing.wording import argument, in_callers_words

from ..kernels.guesses import GUESS
from ..kernels.wins import Wins, board_dtype
from ..plumbing.outputs import Output
from ..plumbing.tensor_files import load_tensors, pack_tensors
from .guidance import Costs
from .memory import Findings
from .prover import Prover
from .schedule import Effort, SearchPlan

SEARCH = Format("search", version=2, max_megabytes=100_000)
# At most this many guesses are saved. Those that took the least work are dropped, since they are quicker to
# recompute than to write.
_MAX_SAVED_GUESSES = 1 << 24


def save_search(file: Output, plan: SearchPlan) -> None:
    prover = plan.prover
    max_guesses = min(_MAX_SAVED_GUESSES, prover.memory.max_slots // 8)
    guesses, (marks, boards) = prover.memory.findings(max_guesses)
    tensors = {
        "guesses": guesses.view(np.uint8),
        "marks": marks,
        "boards": _resize_boards(boards, _stored_words(prover.rules)).view(np.uint8),
    }
    # Cost network 0 is for the turns of the player whose win is to be proved. Network 1 is for the opponent's turns.
    for number, (lookups, hidden) in enumerate(prover.costs.weights if prover.costs else []):
        tensors |= {f"costs.{number}.tables": lookups, f"costs.{number}.hidden": hidden}
    about = {"nodes": prover.nodes, "work": prover.work, "progress": dataclasses.asdict(plan.effort)}
    file.write(pack_tensors(SEARCH, tensors, about | _describe_position(plan.root)))


def load_search(path: FilePath, root: Positions, slots: int) -> SearchPlan:
    prover = Prover(root.rules, slots)
    with reading(path):
        tensors, about = load_tensors(path, SEARCH)
        if any(about[name] != value for name, value in _describe_position(root).items()):
            advice = in_callers_words("pass its state", "give its --rules and --moves")
            raise ValueError(f"it is the search of another position, on {about['rules']}: {advice}")
        boards = tensors["boards"].view(board_dtype(_stored_words(root.rules)))
        wins = Wins(tensors["marks"], _resize_boards(boards, root.rules.words))
        prover.absorb(Findings(tensors["guesses"].view(GUESS), wins), about["nodes"], about["work"])
        if prover.memory.full:
            raise ValueError(f"its {len(wins.marks):,} proven positions do not fit: raise {argument('megabytes')}")
        if "costs.0.tables" in tensors:
            costs = Costs(root.rules)
            prover.costs = costs
            costs.weights = [
                costs.layout.check_weights(tensors[f"costs.{n}.tables"], tensors[f"costs.{n}.hidden"]) for n in (0, 1)
            ]
        # `left` estimates, for each player, the work that is left to prove a win. It is 0 if the win is proved, and inf
        # if the search has given up. A saved result is not trusted, so 0 and inf are reset to 1. The resumed search
        # then finds the result again.
        left = [estimate if 0 < estimate < math.inf else 1.0 for estimate in about["progress"]["left"]]
        effort = Effort(**(about["progress"] | {"left": left}))
        return SearchPlan(root, prover, effort)


def _describe_position(root: Positions) -> dict[str, object]:
    return {"rules": str(root.rules), "board": root.boards()[0].tolist(), "player": int(root.players[0])}


def _stored_words(rules: Rules) -> int:
    """The number of 64-bit words that the file uses for a set of cells, which is stored as one bit for each cell."""
    return 1 if rules.words == 1 else MAX_WORDS


def _resize_boards(boards: np.ndarray, words: int) -> np.ndarray:
    """Copy the boards, padding or cutting each set of cells to `words` words."""
    resized = np.zeros(len(boards), board_dtype(words))
    for field in resized.dtype.names or ():  # each field is one set of cells
        resized[field][:, : boards[field].shape[1]] = boards[field][:, :words]
    return resized
