"""Explosions under `vmap`, where a plain loop would run the whole batch for as long as its longest chain."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from ..kernels import game
from ..kernels.game import Bitboard, Grid

_SHRINK = 8  # once only so small a part of a batch still explodes, that part goes on alone
_SMALL_BATCH = 128


def settler(grid: Grid) -> Callable[[Bitboard], Bitboard]:
    """`game.settled` for this grid, for one board."""

    @jax.custom_batching.custom_vmap
    def settled(boards: Bitboard) -> Bitboard:
        """Of any shape."""
        shape = jax.tree.leaves(boards)[0].shape
        flat = _settled(grid, jax.tree.map(jnp.ravel, boards))
        return jax.tree.map(lambda word: word.reshape(shape), flat)

    @settled.def_vmap
    def _(size: int, batched: list[Any], boards: Bitboard) -> tuple[Bitboard, Any]:
        def with_batch_axis(word: jax.Array, has_it: bool) -> jax.Array:
            return word if has_it else jnp.broadcast_to(word, (size, *word.shape))

        boards = settled(jax.tree.map(with_batch_axis, boards, batched[0]))
        return boards, jax.tree.map(lambda word: True, boards)

    return settled


def _settled(grid: Grid, boards: Bitboard) -> Bitboard:
    count = len(jax.tree.leaves(boards)[0])
    if count <= _SMALL_BATCH:
        return _waves(grid, boards, until=0)
    few = count // _SHRINK
    boards = _waves(grid, boards, until=few)
    [which] = jnp.nonzero(_going(grid, boards), size=few, fill_value=count)
    rest = jax.tree.map(lambda word: word.at[which].get(mode="fill", fill_value=0), boards)
    return jax.tree.map(lambda word, new: word.at[which].set(new, mode="drop"), boards, _settled(grid, rest))


def _waves(grid: Grid, boards: Bitboard, until: int) -> Bitboard:
    """Explode until at most so many boards are unsettled."""

    def goes_on(boards: Bitboard) -> jax.Array:
        return jnp.count_nonzero(_going(grid, boards)) > until

    def wave(boards: Bitboard) -> Bitboard:
        full = game.kept_if(game.exploding(grid, boards), _going(grid, boards))
        after = game.wave(grid, boards, full)
        # A wave drops the fours, which a board that has been won must keep.
        return after._replace(fours=after.fours | (boards.fours & ~full))

    return jax.lax.while_loop(goes_on, wave, boards)


def _going(grid: Grid, boards: Bitboard) -> Any:
    return game.unsettled(boards, game.exploding(grid, boards))
