"""Choosing uniformly among the best moves, without finding them all.

A random 64-bit number, the "noise", puts the moves in a random order, and a tie goes to the move that comes earlier.
Suppose that A is the best move so far, and that B comes after A in the order. To reject B, the search need only show
that B is no better than A. That is far quicker than finding out whether they tie.
"""

import numpy as np

from chain_reaction_env.kernels.chance import STRIDE, scramble
from chain_reaction_env.kernels.compiler import inlined, integer, kernel

_CELL_BITS = 9  # enough for the number of any cell


@inlined
def rank_of(noise: np.uint64, cell: int) -> int:
    """A move's "rank", which is its place in the random order. A lower number comes earlier.

    No two ranks are equal, and noise 0 orders the moves by cell.
    """
    shuffled = scramble(noise + STRIDE * np.uint64(cell + 1)) if noise else np.uint64(0)
    # The cell fills the low bits, which makes each rank unique. One more bit is dropped to keep the sign bit clear.
    return (integer(shuffled >> np.uint64(_CELL_BITS + 1)) << _CELL_BITS) | cell


@kernel
def earliest(noise: np.uint64, cells: np.ndarray) -> int:
    """The move that a search would play if all of `cells` were equally good."""
    chosen = cells[0]
    for cell in cells:
        chosen = cell if rank_of(noise, cell) < rank_of(noise, chosen) else chosen
    return chosen
