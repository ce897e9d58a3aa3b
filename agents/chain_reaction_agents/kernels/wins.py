"""The solver's proven wins: positions in which the mover wins, each with its move. No entry is ever removed.

A position is added with its move only when each of the opponent's replies leads to a win that is already proven. So
following the stored moves cannot go round in a circle, and always ends the game.

Every entry can be trusted, for two reasons. The table compares whole positions, and not just their hashes. And a thread
reserves a slot atomically before it writes there.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import intrinsic

from chain_reaction_env.kernels.cells import empty_set_like, read, write
from chain_reaction_env.kernels.compiler import inlined, integer, kernel, routine
from chain_reaction_env.kernels.game import Bitboard, Row, fingerprint

NO_WIN = -1
# Each slot has a mark. The mark is one of these two constants, or else the winning move plus 1.
_FREE = 0
_BEING_WRITTEN = -1


class Wins(NamedTuple):
    """A hash set with open addressing. The caller must keep some slots free, or a look-up might never end."""

    marks: np.ndarray  # int16 (slots,)
    boards: np.ndarray  # (slots,) of `board_dtype`


def board_dtype(words: int) -> np.dtype:
    """The dtype of a stored board: three of a `Bitboard`'s sets of cells, which are enough if no cell is exploding."""
    return np.dtype([(field, "<u8", (words,)) for field in ("ones", "twos", "mine")], align=True)


@intrinsic
def _swap_if(_: Any, marks: Any, slot: Any, expected: Any, new: Any) -> Any:
    """An atomic compare-and-swap: set `marks[slot]` to `new` if it equals `expected`, and return its old value."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        # `values` holds the compiler's values for `marks`, `slot`, `expected` and `new`, in that order.
        address = builder.gep(context.make_array(marks)(context, builder, values[0]).data, [values[1]])
        return builder.extract_value(builder.cmpxchg(address, values[2], values[3], "seq_cst"), 0)

    return types.int16(marks, types.int64, types.int16, types.int16), emit


@inlined
def _holds(board: Row, p: Bitboard) -> bool:
    return read(board.ones) == p.ones and read(board.twos) == p.twos and read(board.mine) == p.mine


@inlined
def _probe(wins: Wins, p: Bitboard, claim: int) -> tuple[int, int]:
    """Find the position, and return its slot and mark.

    If the position is absent, give the first free slot the mark `claim`, and return that slot and _FREE.
    """
    slot = integer(fingerprint(p) % np.uint64(len(wins.marks)))
    while True:
        mark = _swap_if(wins.marks, slot, _FREE, claim)
        if mark == _FREE or (mark != _BEING_WRITTEN and _holds(wins.boards[slot], p)):
            return slot, integer(mark)
        # A slot that another thread is writing is tried again, since it may turn out to hold this position.
        if mark != _BEING_WRITTEN:
            slot = slot + 1 if slot + 1 < len(wins.marks) else 0


@routine
def move_of(wins: Wins, p: Bitboard) -> int:
    """The winning move of `p`, or NO_WIN. `p` must be in the orientation that `symmetry.canonical` gives."""
    _, mark = _probe(wins, p, _FREE)  # with _FREE as the `claim`, the probe changes nothing
    return mark - 1  # a free slot's mark is 0, which gives NO_WIN


@routine
def add(wins: Wins, p: Bitboard, move: int) -> bool:
    """Store a win, and return whether the position is new.

    If the position is already stored, its old move is kept, since wins that were added later may depend on that move.
    """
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
    """Add every win in `others` to `wins`, and return how many were new."""
    added = 0
    for slot in range(len(others.marks)):
        if others.marks[slot] != _FREE:
            board = others.boards[slot]
            ones = read(board.ones)
            twos = read(board.twos)
            mine = read(board.mine)
            fours = empty_set_like(ones)  # the empty set
            theirs = (ones | twos) & ~mine
            position = Bitboard(ones, twos, fours, mine, theirs)
            added += add(wins, position, others.marks[slot] - 1)
    return added
