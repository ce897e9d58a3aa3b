"""What the loaded cells threaten, read off the board without playing, and the heuristic of the `search` agent."""

from typing import NamedTuple

from chain_reaction_env.kernels.cells import Cells, count, lowest, nothing
from chain_reaction_env.kernels.chains import dragged_along, linked
from chain_reaction_env.kernels.compiler import inlined, integer, routine
from chain_reaction_env.kernels.game import AnyBitboard, Bitboard, Grid, loaded, neighbours, orbs


class Threat(NamedTuple):
    """The chain that would take most orbs."""

    exploding: Cells
    hit: Cells  # those and their neighbours
    orbs: int  # that it takes
    second: int  # the orbs that the next best chain takes


@inlined
def chains(grid: Grid, p: AnyBitboard) -> Cells:
    """The loaded cells, of either player, that the mover can set off through loaded cells alone."""
    full = loaded(grid, p)
    return linked(grid, full, full & p.mine)


@routine
def biggest_threat(grid: Grid, p: Bitboard, full: Cells, attacker: Cells, prey: Cells) -> Threat:
    """Of the chains through the loaded cells `full` that `attacker` can set off, against the cells `prey`."""
    best, fuses = Threat(nothing(full), nothing(full), integer(0), integer(0)), full & attacker
    while fuses:
        chain = linked(grid, full, lowest(fuses))
        fuses, exploding = fuses & ~chain, dragged_along(grid, p, full, chain)
        hit = exploding | neighbours(grid, exploding)
        taken = orbs(p, hit & prey)
        if taken > best.orbs:
            best = Threat(exploding, hit, taken, best.orbs)
        else:
            best = Threat(best.exploding, best.hit, best.orbs, max(taken, best.second))
    return best


@inlined
def hybrid(grid: Grid, p: Bitboard) -> int:
    """The mover's lead, in hundredths of an orb."""
    threatened = neighbours(grid, chains(grid, p)) & p.theirs
    safe, full = p.theirs & ~threatened, loaded(grid, p)
    return (
        100 * (orbs(p, p.mine) - orbs(p, safe))
        + 20 * orbs(p, threatened)
        + 30 * (count(p.mine) - count(p.theirs))
        + 20 * (count(p.mine & full) - count(safe & full))
    )
