"""Resolves the explosions of a batch of boards under `vmap`, one wave at a time.

A board is settled when it has no more waves to come. A plain loop would keep working on every board until the last
board had settled. So this module moves the few boards that are still exploding into a smaller batch.

A `Bitboard` stores one board as several 32-bit integers, called words. In a batch, each word is replaced by an array
with an entry for each board. `jax.tree.map` applies a function to each of those arrays, and `jax.tree.leaves` lists
them. A `Grid` holds the fixed facts of the board, such as its shape.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from ..kernels import game
from ..kernels.game import Bitboard, Grid

_SHRINK = 8  # when at most one board in this many still explodes, those boards continue as a smaller batch
_SMALL_BATCH = 128  # a batch of up to this size is not shrunk


def make_settle_function(grid: Grid) -> Callable[[Bitboard], Bitboard]:
    """Return a function that resolves one board's explosions, as `game.settled` does. `vmap` runs it on a batch."""

    @jax.custom_batching.custom_vmap
    def settle(boards: Bitboard) -> Bitboard:
        """Resolve the explosions on boards with any batch shape."""
        shape = jax.tree.leaves(boards)[0].shape
        flat = _settle_flat_batch(grid, jax.tree.map(jnp.ravel, boards))
        return jax.tree.map(lambda word: word.reshape(shape), flat)

    # This tells `vmap` to call `settle` once on the whole batch, which has `size` boards. `batched[0]` has a bool for
    # each word of `boards`, which says whether that word has the batch axis.
    @settle.def_vmap
    def _(size: int, batched: list[Any], boards: Bitboard) -> tuple[Bitboard, Any]:
        def with_batch_axis(word: jax.Array, has_it: bool) -> jax.Array:
            return word if has_it else jnp.broadcast_to(word, (size, *word.shape))

        boards = settle(jax.tree.map(with_batch_axis, boards, batched[0]))
        return boards, jax.tree.map(lambda word: True, boards)  # every word of the result has the batch axis

    return settle


def _settle_flat_batch(grid: Grid, boards: Bitboard) -> Bitboard:
    """Resolve the explosions in a flat batch. Once few boards still explode, continue with only those boards."""
    count = len(jax.tree.leaves(boards)[0])
    if count <= _SMALL_BATCH:
        return _run_waves(grid, boards, max_unsettled=0)
    few = count // _SHRINK
    boards = _run_waves(grid, boards, max_unsettled=few)
    # `which` lists the boards that are still exploding. JAX needs a fixed size, so the list is padded with an index
    # that is out of range. Reading at that index gives an empty board, and writing to it does nothing.
    [which] = jnp.nonzero(_is_unsettled(grid, boards), size=few, fill_value=count)
    small_batch = jax.tree.map(lambda word: word.at[which].get(mode="fill", fill_value=0), boards)
    settled = _settle_flat_batch(grid, small_batch)
    return jax.tree.map(lambda word, new: word.at[which].set(new, mode="drop"), boards, settled)


def _run_waves(grid: Grid, boards: Bitboard, max_unsettled: int) -> Bitboard:
    """Run waves of explosions until at most `max_unsettled` boards are unsettled."""

    def too_many_unsettled(boards: Bitboard) -> jax.Array:
        return jnp.count_nonzero(_is_unsettled(grid, boards)) > max_unsettled

    def wave(boards: Bitboard) -> Bitboard:
        exploding = game.kept_if(game.exploding(grid, boards), _is_unsettled(grid, boards))
        after = game.wave(grid, boards, exploding)
        # `fours` is the set of cells with four or more orbs. `game.wave` assumes that they all explode, and removes
        # them from the set. But nothing explodes on a board that has been won, so that board's cells are put back.
        return after._replace(fours=after.fours | (boards.fours & ~exploding))

    return jax.lax.while_loop(too_many_unsettled, wave, boards)


def _is_unsettled(grid: Grid, boards: Bitboard) -> Any:
    """Return whether each board has another wave to come."""
    return game.unsettled(boards, game.exploding(grid, boards))
