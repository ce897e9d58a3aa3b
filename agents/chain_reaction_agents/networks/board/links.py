"""The links of a `BoardNetwork`. Each cell receives messages from the cells that it is linked to.

A cell is "loaded" if one more orb would explode it. A "chain" is a group of loaded cells that are joined side to side,
so that they explode together. A chain "hits" its own cells and the cells at their sides.

A set of cells is an integer with one bit for each cell. So a shift by `grid.cols` moves the set up or down one row.
A `Grid` holds the fixed facts of a board, and `grids` is an array that holds just one `Grid`.
"""

import functools

import numpy as np

from chain_reaction_env.kernels.cells import Cells, read, singleton_like, write
from chain_reaction_env.kernels.compiler import inlined, integer, kernel, routine
from chain_reaction_env.kernels.game import Grid, neighbours

MAX_STEPS = 8  # an explosion is followed for at most this many steps from the cell where it starts
# Each block of the network uses the links to a cell's sides, and one "far" kind of link. The blocks cycle through the
# far kinds.
FAR_KINDS = 3
# The kinds of link, of which the first three are the far kinds:
#   HIT_BY: the loaded cells whose chains would hit the cell
#   CORNERS: the cell's diagonal neighbours
#   HITS: the cells that the cell's own chain would hit
#   SIDES: the cells at its four sides
HIT_BY, CORNERS, HITS, SIDES = range(FAR_KINDS + 1)


@functools.cache
def set_dtype(words: int) -> np.dtype:
    """The dtype of one set of cells that takes this many 64-bit words."""
    return np.dtype([("cells", "<u8", (words,))], align=True)


def room_for_links(grids: np.ndarray, positions: int) -> np.ndarray:
    """An uninitialised array for the links, with the shape (positions, kinds, cells)."""
    return np.empty((positions, FAR_KINDS + 1, grids["cells"][0]), set_dtype(grids["all"].shape[1]))


@inlined
def reversed_kind(kind: int) -> int:
    """The far kind with the same links in the opposite direction. HIT_BY and HITS swap, and CORNERS stays."""
    return HITS - kind  # HIT_BY, CORNERS and HITS are 0, 1 and 2


@inlined
def _reach(grid: Grid, all_loaded: Cells, cells: Cells, steps: int) -> Cells:
    """Return `cells`, and every cell that their chains hit within `steps` steps."""
    for _ in range(steps):
        further = cells | neighbours(grid, cells & all_loaded)
        if further == cells:
            break
        cells = further
    return cells


@routine
def find_links(grid: Grid, all_loaded: Cells, links: np.ndarray) -> None:
    """Fill `links` (kinds, cells) for a position whose loaded cells are `all_loaded`."""
    for cell in range(grid.cells):
        # The set of just this cell. `all_loaded` is passed merely to show how many bits a set has.
        here = singleton_like(all_loaded, cell)
        sides = neighbours(grid, here)
        left_and_right = sides & ~((here << grid.cols) | (here >> grid.cols))
        # `sides` is already one step away from the cell, so only MAX_STEPS - 1 steps are left.
        write(links[HIT_BY, cell].cells, _reach(grid, all_loaded, here | sides, integer(MAX_STEPS - 1)) & all_loaded)
        corners = (left_and_right << grid.cols) | (left_and_right >> grid.cols)
        write(links[CORNERS, cell].cells, corners & read(grid.all))  # drops the cells that were shifted off the board
        write(links[HITS, cell].cells, _reach(grid, all_loaded, here & all_loaded, integer(MAX_STEPS)))
        write(links[SIDES, cell].cells, sides)


@kernel
def find_all_links(grids: np.ndarray, all_loaded: np.ndarray, links: np.ndarray) -> None:
    """Run `find_links` for a batch. `all_loaded` holds each position's set of loaded cells."""
    for i in range(len(all_loaded)):
        find_links(grids[0], read(all_loaded[i].cells), links[i])
