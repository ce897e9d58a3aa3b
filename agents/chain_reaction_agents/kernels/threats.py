"""Finding threatened cells without playing a move, and the `search` agent's heuristic, which uses them.

A cell is "loaded" if one more orb would explode it. An explosion sets off any loaded cell beside it, so loaded cells
that touch form a "chain". An opponent's cell is threatened if it lies beside a loaded cell that the mover can set off.
"""

from chain_reaction_env.kernels.cells import Cells, count
from chain_reaction_env.kernels.chains import linked
from chain_reaction_env.kernels.compiler import inlined
from chain_reaction_env.kernels.game import AnyBitboard, Bitboard, Grid, loaded, neighbours, orbs


@inlined
def chains(grid: Grid, p: AnyBitboard) -> Cells:
    """The loaded cells, of either player, that the mover can set off through loaded cells alone."""
    loaded_cells = loaded(grid, p)
    return linked(grid, loaded_cells, loaded_cells & p.mine)


@inlined
def hybrid(grid: Grid, p: Bitboard) -> int:
    """The mover's lead in hundredths of an orb. The four terms count orbs, threats, cells and loaded cells."""
    threatened = neighbours(grid, chains(grid, p)) & p.theirs
    safe = p.theirs & ~threatened
    loaded_cells = loaded(grid, p)
    return (
        100 * (orbs(p, p.mine) - orbs(p, safe))
        + 20 * orbs(p, threatened)
        + 30 * (count(p.mine) - count(p.theirs))
        + 20 * (count(p.mine & loaded_cells) - count(safe & loaded_cells))
    )
