"""The solver's proven wins: positions in which the mover wins, each with its move. Nothing ever leaves.

A position is added only after all those that the opponent's replies lead to, so following the moves always ends.
Whole positions are compared, and threads claim slots atomically, so nothing here is a guess.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import intrinsic

from chain_reaction_env.kernels.cells import nothing, read, write
from chain_reaction_env.kernels.compiler import inlined, integer, kernel, routine
from chain_reaction_env.kernels.game import Bitboard, Row, fingerprint

NO_WIN = -1
# Any other mark is a move plus 1.
_FREE = 0
_BEING_WRITTEN = -1


class Wins(NamedTuple):
    """A hash set with open addressing. Its owner must keep some slots free."""

    marks: np.ndarray  # int16 (slots,)
    boards: np.ndarray  # (slots,) of `board_dtype`


def board_dtype(words: int) -> np.dtype:
    """All that a stable position needs."""
    return np.dtype([(field, "<u8", (words,)) for field in ("ones", "twos", "mine")], align=True)


@intrinsic
def _swap_if(_: Any, marks: Any, slot: Any, expected: Any, new: Any) -> Any:
    """Atomically: return `marks[slot]`, and make it `new` if it was `expected`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = builder.gep(context.make_array(marks)(context, builder, values[0]).data, [values[1]])
        return builder.extract_value(builder.cmpxchg(address, values[2], values[3], "seq_cst"), 0)

    return types.int16(marks, types.int64, types.int16, types.int16), emit


@inlined
def _holds(board: Row, p: Bitboard) -> bool:
    return read(board.ones) == p.ones and read(board.twos) == p.twos and read(board.mine) == p.mine


@inlined
def _probe(wins: Wins, p: Bitboard, claim: int) -> tuple[int, int]:
    """The position's slot and mark; or else a slot that was free, and now has the mark `claim`."""
    slot = integer(fingerprint(p) % np.uint64(len(wins.marks)))
    while True:
        mark = _swap_if(wins.marks, slot, _FREE, claim)
        if mark == _FREE or (mark != _BEING_WRITTEN and _holds(wins.boards[slot], p)):
            return slot, integer(mark)
        if mark != _BEING_WRITTEN:
            slot = slot + 1 if slot + 1 < len(wins.marks) else 0


@routine
def move_of(wins: Wins, p: Bitboard) -> int:
    """The winning move of a canonical position, or NO_WIN."""
    _, mark = _probe(wins, p, _FREE)  # which only reads. A free slot's mark gives NO_WIN
    return mark - 1


@routine
def add(wins: Wins, p: Bitboard, move: int) -> bool:
    """Return whether it is new. An earlier move stays, since later wins may rest on it."""
    slot, mark = _probe(wins, p, _BEING_WRITTEN)
    if mark == _FREE:
        board = wins.boards[slot]
        write(board.ones, p.ones)
        write(board.twos, p.twos)
        write(board.mine, p.mine)
        _swap_if(wins.marks, slot, _BEING_WRITTEN, move + 1)
    return mark == _FREE


@kernel
def add_all(wins: Wins, others: Wins) -> int:
    """Return how many were new."""
    added = 0
    for slot in range(len(others.marks)):
        if others.marks[slot] != _FREE:
            board = others.boards[slot]
            ones = read(board.ones)
            twos = read(board.twos)
            mine = read(board.mine)
            position = Bitboard(ones, twos, nothing(ones), mine, (ones | twos) & ~mine)
            added += add(wins, position, others.marks[slot] - 1)
    return added
