"""A position as one row of uint32: its five sets of cells, the seat to move (0 or 1), and the last move.

The five sets are the fields of a `Bitboard`: the three binary digits of the orb counts, the mover's cells and the
opponent's cells. A set has a bit for each cell, and takes as many 32-bit words as the board needs. So a 5x5 row is
[ones, twos, fours, mine, theirs, seat, last move].

A step of the environment is a tenth faster when the state holds this one array instead of seven separate arrays.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ..game.positions import Positions
from ..game.rules import Rules
from ..kernels.game import Bitboard, lost, swapped
from .cells import BITS, CellSet

# The indices of a row's last two entries.
SEAT = -2
LAST_MOVE = -1
_SETS = slice(0, SEAT)  # the entries before those two, which hold the five sets


def row_of(board: Bitboard, seat: jax.Array, last_move: jax.Array) -> jax.Array:
    return jnp.stack([*jax.tree.leaves(board), seat, last_move.astype(jnp.uint32)])


def board_of(row: jax.Array) -> Bitboard:
    sets: list[Any] = [CellSet(tuple(words)) for words in row[_SETS].reshape(len(Bitboard._fields), -1)]
    return Bitboard(*sets)


def is_over(row: jax.Array) -> Any:
    """Return whether the game is over, which means that the player to move has lost."""
    return lost(board_of(row))


def seat_to_move(row: jax.Array) -> jax.Array:
    return row[SEAT].astype(jnp.int32)


def seen_by(row: jax.Array, seat: jax.Array) -> jax.Array:
    """Return the same position, as if `seat` were to move."""
    seen_by_other = row_of(swapped(board_of(row)), seat=1 - row[SEAT], last_move=row[LAST_MOVE])
    return jnp.where(seat == seat_to_move(row), row, seen_by_other)


def words_of(rules: Rules, stored: np.ndarray) -> np.ndarray:
    """Return a view of stored cell sets as 32-bit words, keeping only the words that the board needs.

    `stored` is a uint64 array of shape (..., 64-bit words in a set), which is how `Positions` stores its sets.
    """
    needed = -(-rules.cells // BITS)  # division, rounded up
    return stored.view("<u4")[..., :needed]


def from_positions(positions: Positions) -> np.ndarray:
    sets = [words_of(positions.rules, positions.bitboards[name]) for name in Bitboard._fields]
    return np.column_stack([*sets, positions.players, positions.last_moves]).astype(np.uint32)


def to_positions(rules: Rules, rows: Any) -> Positions:
    rows = np.reshape(np.asarray(rows), (-1, rows.shape[-1]))
    bitboards = np.zeros(len(rows), rules.dtype)
    for name, words in zip(Bitboard._fields, np.hsplit(rows[:, _SETS], len(Bitboard._fields)), strict=True):
        words_of(rules, bitboards[name])[:] = words  # this writes through the view into `bitboards`
    players = rows[:, SEAT].astype(np.int8)
    last_moves = rows[:, LAST_MOVE].astype(np.int16)
    return Positions(rules, bitboards, players, last_moves)
