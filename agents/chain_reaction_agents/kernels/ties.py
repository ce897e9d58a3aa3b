"""Choosing uniformly among the best moves, without finding them all.

The noise puts the moves in a random order, and the earliest of the best is played. So a move that comes later than
the best so far need only be shown to be no better, which is far quicker than to show whether it ties.
"""

import numpy as np

from chain_reaction_env.kernels.chance import STRIDE, scramble
from chain_reaction_env.kernels.compiler import inlined, integer, kernel

_CELL_BITS = 9


@inlined
def turn_of(noise: np.uint64, cell: int) -> int:
    """A move's place in the order, lowest first. No two are equal. Noise 0 leaves the cells in their own order."""
    shuffled = scramble(noise + STRIDE * np.uint64(cell + 1)) if noise else np.uint64(0)
    return integer(shuffled >> np.uint64(_CELL_BITS + 1)) << _CELL_BITS | cell


@kernel
def earliest(noise: np.uint64, cells: np.ndarray) -> int:
    """The one of these that a search would play, if they tie."""
    chosen = cells[0]
    for cell in cells:
        chosen = cell if turn_of(noise, cell) < turn_of(noise, chosen) else chosen
    return chosen
