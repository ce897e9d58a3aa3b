"""Chains of loaded cells, read off the board without playing a move."""

from .cells import Cells
from .compiler import inlined
from .game import AnyBitboard, Grid, loaded, near_loaded, neighbours, steps


@inlined
def levels(grid: Grid, p: AnyBitboard, cells: Cells) -> tuple[Cells, Cells, Cells]:
    """Those of `cells` that are one, two and three orbs short of exploding."""
    full, by_two = loaded(grid, p), near_loaded(grid, p)[0]
    return cells & full, cells & by_two & ~full, cells & ~by_two & ~full


@inlined
def linked(grid: Grid, full: Cells, cells: Cells) -> Cells:
    """`cells`, and all of `full` that they reach through `full`."""
    frontier = cells
    while frontier:
        frontier = neighbours(grid, frontier) & full & ~cells
        cells = cells | frontier
    return cells


@inlined
def dragged_along(grid: Grid, p: AnyBitboard, full: Cells, cells: Cells) -> Cells:
    """What must explode if `cells` do: a cell goes once as many neighbours have as it is orbs short."""
    by_two, by_three = near_loaded(grid, p)
    more = cells
    while more:
        east, west, south, north = steps(grid, cells)
        across, along = east | west, south | north
        twice = (east & west) | (south & north) | (across & along)
        thrice = (east & west & along) | (south & north & across)
        more = (((across | along) & full) | (twice & by_two) | (thrice & by_three)) & ~cells
        cells = cells | more
    return cells
