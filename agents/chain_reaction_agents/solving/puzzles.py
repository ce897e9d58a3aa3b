"""Puzzles: solved positions in which some moves are proven to win, and all the other moves are proven to lose."""

import functools
import json
from collections.abc import Iterable
from typing import NamedTuple

from chain_reaction_env import Positions, Rules, State
from chain_reaction_env.plumbing.formats import Format
from chain_reaction_env.plumbing.paths import FilePath

from ..kernels.minimax import WIN
from ..players.learned import DATA
from ..players.minimax import minimax_values
from ..plumbing.outputs import write_file
from .solver import solve

PUZZLES = Format("puzzles", version=1, max_megabytes=16)
PUZZLE_FILE = DATA / "puzzles.json"  # written by scripts/measure/make_puzzles.py
# A puzzle's grade says how many plies its shortest forced win takes. Each grade maps to the search depth that is enough
# to find such a win. The last grade covers all longer wins, so it has no depth.
GRADES = {"1-3": 3, "5-7": 7, "9-11": 11, "13+": None}


class Puzzle(NamedTuple):
    moves: tuple[int, ...]  # the moves that lead to the puzzle from the empty paper-5x5 board
    winning: tuple[int, ...]  # all the moves that win
    grade: str


def grade(state: State) -> str:
    """The grade of a position that the mover is known to win."""
    position = Positions.of([state])

    def wins_within(depth: int | None) -> bool:
        # Any value of WIN or more is a win, so this narrow alpha-beta window asks only whether the mover wins.
        return depth is None or minimax_values(position, depth, "orb", alpha=WIN - 1, beta=WIN)[0] >= WIN

    return next(name for name, depth in GRADES.items() if wins_within(depth))


def winning_moves(state: State, nodes: int) -> tuple[int, ...] | None:
    """Return all the winning moves, or None if the solver leaves any legal move undecided.

    The solver may store up to `nodes` positions for each move.
    """
    winning = []
    for move in state.legal_moves():
        after = state.play(move)
        winner = after.winner
        if winner is None:
            winner = solve(after, seconds=None, nodes=nodes).winner
        if winner is None:
            return None
        if winner == state.player:
            winning.append(move)
    return tuple(winning)


def save_puzzles(puzzles: Iterable[Puzzle], path: FilePath) -> None:
    # A row is three strings: the moves that lead to the puzzle, its winning moves and its grade. Spaces separate moves.
    rows = [[" ".join(map(str, p.moves)), " ".join(map(str, p.winning)), p.grade] for p in puzzles]
    text = json.dumps(PUZZLES.header | {"rules": str(Rules.paper()), "puzzles": rows})
    one_puzzle_per_line = text.replace('], ["', '],\n["')
    write_file(path, PUZZLES.mark, one_puzzle_per_line + "\n", overwrite=True)


@functools.cache
def shipped_puzzles() -> tuple[Puzzle, ...]:
    return tuple(
        Puzzle(tuple(map(int, moves.split())), tuple(map(int, winning.split())), grade)
        for moves, winning, grade in PUZZLES.read_json(PUZZLE_FILE)["puzzles"]
    )
