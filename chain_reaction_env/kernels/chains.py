"""Chains of loaded cells, read off the board without playing a move."""

from typing import NamedTuple

from .cells import Cells, first_cell, lowest, nothing, rest
from .compiler import inlined, integer
from .game import AnyBitboard, Grid, loaded, near_loaded, neighbours, orbs, steps


class Chain(NamedTuple):
    """The chain that would take most orbs."""

    exploding: Cells
    hit: Cells  # those and their neighbours
    orbs: int  # that it takes
    second: int  # the orbs that the next best takes
    reach: Cells  # holds all the prey that any of the chains would hit
    fuse: int  # the attacker's first cell that sets it off


@inlined
def levels(grid: Grid, p: AnyBitboard, cells: Cells) -> tuple[Cells, Cells, Cells]:
    """Those of `cells` that are one, two and three orbs short of exploding."""
    full = loaded(grid, p)
    by_two = near_loaded(grid, p)[0]
    return cells & full, cells & by_two & ~full, cells & ~by_two & ~full


@inlined
def linked(grid: Grid, full: Cells, cells: Cells) -> Cells:
    """`cells`, and all of `full` that they reach through `full`."""
    while True:  # two steps a turn, since most groups are small and a loop's end is costly
        near = cells | (neighbours(grid, cells) & full)
        cells = near | (neighbours(grid, near) & full)
        if cells == near:
            return cells


@inlined
def dragged_along(grid: Grid, p: AnyBitboard, full: Cells, cells: Cells) -> Cells:
    """What must explode if `cells` do: a cell goes once as many neighbours have as it is orbs short."""
    by_two, by_three = near_loaded(grid, p)
    more = cells
    while more:
        east, west, south, north = steps(grid, cells)
        across = east | west
        along = south | north
        twice = (east & west) | (south & north) | (across & along)
        thrice = (east & west & along) | (south & north & across)
        more = (((across | along) & full) | (twice & by_two) | (thrice & by_three)) & ~cells
        cells = cells | more
    return cells


@inlined
def _better(best: Chain, fuse: Cells, exploding: Cells, hit: Cells, taken: int, joins_ties: bool) -> Chain:
    """`best`, with one more chain looked at. It has no branch, since the processor could not guess it."""
    ties = (taken == best.orbs) & (taken > 0)
    wins_the_tie = ties & (not joins_ties) & (first_cell(fuse) < best.fuse)
    beats = (taken > best.orbs) | wins_the_tie
    counts = beats | (ties & joins_ties)
    none = nothing(hit)
    return Chain(
        exploding=(none if beats else best.exploding) | (exploding if counts else none),
        hit=(none if beats else best.hit) | (hit if counts else none),
        orbs=max(best.orbs, taken),
        second=max(best.second, min(best.orbs, taken)),
        reach=best.reach | hit,
        fuse=first_cell(fuse) if beats else best.fuse,
    )


@inlined
def _search(grid: Grid, p: AnyBitboard, full: Cells, attacker: Cells, prey: Cells, joins_ties: bool) -> Chain:
    none = nothing(full)
    best = Chain(none, none, integer(0), integer(0), none, integer(0))
    # Most loaded cells have no loaded neighbour. Each of those is a chain by itself, and drags nothing along.
    lone = full & attacker & ~neighbours(grid, full) & neighbours(grid, prey)
    while lone:
        fuse = lowest(lone)
        hit = fuse | neighbours(grid, fuse)
        best = _better(best, fuse, fuse, hit, orbs(p, hit & prey), joins_ties)
        lone = rest(lone)
    fuses = full & attacker & neighbours(grid, full)
    while fuses:
        fuse = lowest(fuses)
        group = linked(grid, full, fuse)
        exploding = dragged_along(grid, p, full, group)
        hit = exploding | neighbours(grid, exploding)
        best = _better(best, fuse, exploding, hit, orbs(p, hit & prey), joins_ties)
        fuses = fuses & ~group
    return best


@inlined
def best_chains(grid: Grid, p: AnyBitboard, full: Cells, attacker: Cells, prey: Cells) -> Chain:
    """Of the chains through the loaded cells `full` that `attacker` can set off, against the cells `prey`.

    Chains that tie count as one, so that no direction on the board is favoured.
    """
    return _search(grid, p, full, attacker, prey, True)


@inlined
def first_best_chain(grid: Grid, p: AnyBitboard, full: Cells, attacker: Cells, prey: Cells) -> Chain:
    """The same, but of chains that tie it is the first. The value networks were trained on that."""
    return _search(grid, p, full, attacker, prey, False)
