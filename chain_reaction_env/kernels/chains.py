"""Chains of loaded cells, read off the board without playing a move.

A cell is loaded if one more orb would explode it. A chain is a connected group of loaded cells, together with the
other cells that the group would make explode. The attacker sets the chain off by playing one of its own cells in
the group. That cell is called the fuse. The prey are the cells whose orbs the attacker could take.

A cell is "two short" if it needs two more orbs to explode, and so on. `within_two` and `within_three` are the cells
that are at most two short and at most three short. `all_loaded` is the set of every player's loaded cells.

`p` is the position, and `grid` holds the fixed facts of the board. `Cells` is a set of cells, with a bit for each cell.
"""

from typing import NamedTuple

from .cells import Cells, empty_set_like, first_cell, lowest, rest
from .compiler import inlined, integer, pasted, routine
from .game import AnyBitboard, Grid, loaded, near_loaded, neighbours, orbs, steps


class Chain(NamedTuple):
    """The best chain, which is the one that would take the most orbs."""

    exploding: Cells
    hit: Cells  # the exploding cells and their neighbours
    orbs: int  # the orbs that the chain takes
    second: int  # the orbs that the next best chain takes
    reach: Cells  # the `hit` cells of all the attacker's chains together. A chain that takes no orbs may be left out
    fuse: int  # the cell that sets the chain off. If several cells can, this is the lowest-numbered


@inlined
def by_orbs_short(grid: Grid, p: AnyBitboard, cells: Cells) -> tuple[Cells, Cells, Cells]:
    """Split `cells` into three sets: one orb short of exploding, two orbs short, and three or more short."""
    all_loaded = loaded(grid, p)
    within_two = near_loaded(grid, p)[0]
    return cells & all_loaded, cells & within_two & ~all_loaded, cells & ~within_two & ~all_loaded


@inlined
def linked(grid: Grid, all_loaded: Cells, cells: Cells) -> Cells:
    """Return `cells`, together with every loaded cell that is connected to them through loaded cells."""
    # Each iteration adds neighbours twice, so most groups need very few iterations. That helps the processor to predict
    # when the loop ends. A wrong prediction is costly.
    while True:
        grown = cells | (neighbours(grid, cells) & all_loaded)
        cells = grown | (neighbours(grid, grown) & all_loaded)
        if cells == grown:
            return cells


@inlined
def all_exploding(grid: Grid, p: AnyBitboard, all_loaded: Cells, cells: Cells) -> Cells:
    """All the cells that must explode if `cells` do, including `cells`.

    A cell that is n orbs short explodes once n of its neighbours have exploded.
    """
    within_two, within_three = near_loaded(grid, p)
    newly_exploding = cells
    while newly_exploding:
        east, west, south, north = steps(grid, cells)
        horizontal = east | west
        vertical = south | north
        # The cells that have at least two, and at least three, exploding neighbours
        twice = (east & west) | (south & north) | (horizontal & vertical)
        thrice = (east & west & vertical) | (south & north & horizontal)
        set_off = ((horizontal | vertical) & all_loaded) | (twice & within_two) | (thrice & within_three)
        newly_exploding = set_off & ~cells
        cells = cells | newly_exploding
    return cells


@inlined
def _update_best(best: Chain, fuse: Cells, exploding: Cells, hit: Cells, taken: int, joins_ties: bool) -> Chain:
    """Return `best`, updated with one more chain. `taken` is the number of orbs that the new chain takes.

    When the new chain ties with `best`, `joins_ties` says whether the two are merged. If they are not merged, the chain
    with the lower-numbered fuse wins.

    The code avoids branches, because the processor could not predict them.
    """
    ties = (taken == best.orbs) & (taken > 0)
    wins_the_tie = ties & (not joins_ties) & (first_cell(fuse) < best.fuse)
    beats = (taken > best.orbs) | wins_the_tie
    included = beats | (ties & joins_ties)  # whether the new chain's cells are part of the result
    none = empty_set_like(hit)
    return Chain(
        exploding=(none if beats else best.exploding) | (exploding if included else none),
        hit=(none if beats else best.hit) | (hit if included else none),
        orbs=max(best.orbs, taken),
        second=max(best.second, min(best.orbs, taken)),
        reach=best.reach | hit,
        fuse=first_cell(fuse) if beats else best.fuse,
    )


@pasted
def _search(grid: Grid, p: AnyBitboard, all_loaded: Cells, attacker: Cells, prey: Cells, joins_ties: bool) -> Chain:
    """Find the best chain. Chains that tie are merged if `joins_ties`, and otherwise the lowest-numbered fuse wins."""
    none = empty_set_like(all_loaded)
    best = Chain(none, none, integer(0), integer(0), none, integer(0))  # an empty chain, which takes no orbs
    # Most loaded cells have no loaded neighbour. Each such cell is a chain by itself, and makes nothing else explode.
    # It can take orbs only if it is beside the prey.
    lone = all_loaded & attacker & ~neighbours(grid, all_loaded) & neighbours(grid, prey)
    while lone:
        fuse = lowest(lone)
        hit = fuse | neighbours(grid, fuse)
        best = _update_best(best, fuse, fuse, hit, orbs(p, hit & prey), joins_ties)
        lone = rest(lone)
    # The attacker's other loaded cells belong to larger groups. Each group is tried once, from its lowest fuse.
    fuses = all_loaded & attacker & neighbours(grid, all_loaded)
    while fuses:
        fuse = lowest(fuses)
        group = linked(grid, all_loaded, fuse)
        exploding = all_exploding(grid, p, all_loaded, group)
        hit = exploding | neighbours(grid, exploding)
        best = _update_best(best, fuse, exploding, hit, orbs(p, hit & prey), joins_ties)
        fuses = fuses & ~group
    return best


@inlined
def best_chains(grid: Grid, p: AnyBitboard, all_loaded: Cells, attacker: Cells, prey: Cells) -> Chain:
    """The chain that takes the most orbs from the cells `prey`, among the chains with a fuse in `attacker`.

    `all_loaded` is the set of loaded cells. Chains that tie are merged into one, so that no direction on the board is
    favoured.
    """
    return _search(grid, p, all_loaded, attacker, prey, True)  # the last argument is `joins_ties`


@routine
def first_best_chain(grid: Grid, p: AnyBitboard, all_loaded: Cells, attacker: Cells, prey: Cells) -> Chain:
    """Like `best_chains`, but a tie goes to the chain with the lowest-numbered fuse.

    The value networks, which score positions, were trained with this rule.
    """
    return _search(grid, p, all_loaded, attacker, prey, False)  # the last argument is `joins_ties`
