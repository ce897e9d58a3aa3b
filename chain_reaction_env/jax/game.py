"""Applies the functions of `kernels/game.py` to one position in JAX. Both JAX environments use this module.

A position is stored as one array called a row, which `rows.py` describes. Unpacked, its board is a `Bitboard` of five
sets of cells. A cell holds `ones + 2 * twos + 4 * fours` orbs, `mine` is the mover's cells, and `theirs` is the
opponent's cells.
"""

import types
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ..game.book import Start, start_positions
from ..game.interface import Interface
from ..game.observations import kind_name
from ..game.positions import NO_MOVE
from ..game.rules import Rules
from ..kernels import game
from ..kernels.game import GRID_SETS, Bitboard
from . import host, rows
from .cascades import make_settle_function
from .cells import CellSet
from .chance import below

# _CELL_PLANES[7 * critical_mass + contents] holds a cell's values in the seven planes of an observation. `contents` is
# 0 for an empty cell, 1 to 3 for the observer's orbs, and 4 to 6 for the opponent's 1 to 3 orbs. The first six values
# are a one-hot code of `contents`, and are all 0 for an empty cell. The last value is critical_mass / 4.
_CELL_PLANES = np.array([[*one_hot[1:], mass / 4] for mass in range(5) for one_hot in np.eye(7)], np.float32)


class Game:
    """The two-player game under one set of rules, as operations on rows that JAX can trace."""

    def __init__(self, rules: Rules, start: Start) -> None:
        rules.require_two_players("the game in JAX")
        self.rules = rules
        self.starts = rows.from_positions(start_positions(rules, start))
        # The functions of `kernels/game.py` read the board's fixed facts from a grid. `rules.grid` is an array that
        # holds the grid as its only record, and `self._grid` is a version of that record for JAX.
        sets = {name: CellSet(tuple(rows.words_of(rules, rules.grid[name][0]))) for name in GRID_SETS}
        self._grid = types.SimpleNamespace(
            cols=rules.cols, loses_surplus=rules.loses_surplus, **sets, **rules.traits._asdict()
        )

    def start(self, noise: jax.Array) -> jax.Array:
        """Return the starting position that the random number `noise` picks."""
        starts = jnp.asarray(self.starts)
        return starts[below(noise, len(starts))] if len(starts) > 1 else starts[0]

    def mask(self, row: jax.Array) -> jax.Array:
        """Return the legal moves as a bool array of shape (cells,). The game must not be over."""
        return self._legal(row).flags(self.rules.cells)

    def is_legal(self, row: jax.Array, cell: jax.Array) -> Any:
        move = self._legal(row).only(cell)
        return move != game.empty_set_like(move)

    def random_move(self, row: jax.Array, noise: jax.Array) -> jax.Array:
        legal = self._legal(row)
        choices = jnp.maximum(legal.count(), 1)  # a finished game may have no legal move, and `below` cannot take 0
        return legal.nth(below(noise, choices))

    def play(self, row: jax.Array, cell: jax.Array, wanted: Any) -> jax.Array:
        """Return the row after the legal move `cell`. If `wanted` is false, the turn passes without a move.

        Under `vmap` all code runs for every game, even for a game that will discard the result. Such a game passes
        false for `wanted`, so it causes no explosions that the rest of the batch would have to wait for.
        """
        move = self._grid.all.only(cell).kept_if(wanted)
        settle = make_settle_function(self._grid)
        board = settle(game.place(self._grid, rows.board_of(row), move))
        # For speed, work out `mine` from the other sets, although `settle` returns it too. JAX's compiler then sees
        # that the `mine` from `settle` is unused, and need not update it in every wave.
        board = board._replace(mine=(board.ones | board.twos | board.fours) & ~board.theirs)
        return rows.row_of(game.swapped(board), seat=1 - row[rows.SEAT], last_move=jnp.where(wanted, cell, NO_MOVE))

    def lead(self, row: jax.Array, by_cells: bool) -> jax.Array:
        """Return the lead of the player to move, counted in cells if `by_cells` is true, and otherwise in orbs."""
        board: Any = rows.board_of(row)

        def amount(cells: CellSet) -> jax.Array:
            if by_cells:
                return cells.count()
            return (board.ones & cells).count() + 2 * (board.twos & cells).count() + 4 * (board.fours & cells).count()

        return amount(board.mine) - amount(board.theirs)

    def interface(self, observation: str) -> Interface:
        return Interface(self.rules, kind_name(observation, self.rules))

    def observe(self, row: jax.Array, kind: str, wanted: Any = True) -> jax.Array:
        """Return the observation of the player to move, with any planes on the last axis.

        If `wanted` is false, the result may hold any values.
        """
        if kind == "planes":
            return self._planes(rows.board_of(row))
        if kind == "board":
            return self._signed_counts(rows.board_of(row))
        return host.features(self.interface(kind), row, wanted)  # features are computed outside JAX

    def _legal(self, row: jax.Array) -> Any:
        return game.legal(self._grid, rows.board_of(row))

    def _orbs_and_theirs(self, board: Any) -> tuple[jax.Array, jax.Array]:
        """Return each cell's number of orbs (capped at 3), and a second array that is 1 in the opponent's cells."""
        # A cell with four or more orbs gets both the low bit and the high bit, and so counts as 3.
        sets = board.ones | board.fours, board.twos | board.fours, board.theirs
        low, high, theirs = (cells.flags(self.rules.cells).astype(jnp.int32) for cells in sets)
        return low + 2 * high, theirs

    def _signed_counts(self, board: Bitboard) -> jax.Array:
        orbs, theirs = self._orbs_and_theirs(board)
        signs = 1 - 2 * theirs  # -1 for the opponent's cells, and otherwise 1
        return (orbs * signs).astype(jnp.int8).reshape(self.rules.rows, self.rules.cols)

    def _planes(self, board: Bitboard) -> jax.Array:
        """Look up each cell's seven values in a table, which is quicker than building seven separate planes."""
        orbs, theirs = self._orbs_and_theirs(board)
        masses = self.rules.critical_mass.ravel().astype(np.int32)
        contents = orbs + 3 * theirs  # 0 to 6: see `_CELL_PLANES`
        index = (contents + 7 * masses).astype(jnp.uint8)
        planes = jnp.asarray(_CELL_PLANES).at[index].get(mode="promise_in_bounds", wrap_negative_indices=False)
        return planes.reshape(self.rules.rows, self.rules.cols, 7)
