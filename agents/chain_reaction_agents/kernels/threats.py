"""Finding threatened cells without playing a move. The heuristic of the built-in agent `search` uses these cells.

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
    """The heuristic of `search`: the lead of the player to move, in hundredths of an orb.

    The four terms count orbs, threatened orbs, cells and loaded cells. The opponent will probably lose its threatened
    cells, so the first and last terms count only its other cells, which are `safe`.
    """
    threatened = neighbours(grid, chains(grid, p)) & p.theirs
    safe = p.theirs & ~threatened
    loaded_cells = loaded(grid, p)
    return (
        100 * (orbs(p, p.mine) - orbs(p, safe))
        + 20 * orbs(p, threatened)
        + 30 * (count(p.mine) - count(p.theirs))
        + 20 * (count(p.mine & loaded_cells) - count(safe & loaded_cells))
    )
