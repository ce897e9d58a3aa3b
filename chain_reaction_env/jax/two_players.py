"""The functions of `kernels/game.py` behind pgx's interface."""

import dataclasses
import functools
import types
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pgx

from ..game import render
from ..game.book import Start, start_positions
from ..game.positions import NO_MOVE, Positions
from ..game.rules import Rules, rules_of_id
from ..kernels import game
from ..kernels.game import GRID_SETS, Bitboard
from ..plumbing.checks import one_of, whole
from . import rows
from .cells import CellSet

# By 7 * critical mass + contents: nothing, 1 to 3 of the observer's orbs, or 1 to 3 of the opponent's
_CELL_PLANES = np.array([[*row[1:], mass / 4] for mass in range(5) for row in np.eye(7)], np.float32)


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class State(pgx.State):
    """As in all of pgx, `current_player` is one of two ids, which `init` hands to the seats at random."""

    _row: jax.Array  # see `rows.py`
    _rules: Rules = dataclasses.field(metadata={"static": True})

    @property
    def env_id(self) -> Any:
        return _id(self._rules)

    def to_svg(self, *, color_theme: str | None = None, scale: float | None = None) -> str:
        """The board, or a batch of them side by side. There is one colour theme."""
        return render.svg([state._repr_png_() for state in rows.to_positions(self._rules, self._row)], scale or 1)

    def save_svg(self, filename: Any, *, color_theme: str | None = None, scale: float | None = None) -> None:
        Path(filename).write_text(self.to_svg(scale=scale), encoding="utf-8")


class ChainReaction(pgx.Env):
    """See `make`."""

    version, num_players = "v0", 2

    def __init__(self, rules: Rules, start: Start = "empty", max_moves: int | None = None) -> None:
        rules.require_two_players("the game in JAX")
        self.rules = rules
        self.max_moves = rules.max_moves if max_moves is None else whole("max_moves", max_moves, 1, 10**9)
        self._starts = rows.from_positions(start_positions(rules, start))
        sets = {name: CellSet(tuple(rows.words_of(rules, rules.grid[name][0]))) for name in GRID_SETS}
        self._grid = types.SimpleNamespace(cols=rules.cols, **sets, **rules.traits._asdict())

    @property
    def id(self) -> Any:
        return _id(self.rules)

    def positions(self, states: State) -> Positions:
        """One state or a batch, flattened, as the package's agents take them. It cannot run under `jit`."""
        return rows.to_positions(states._rules, states._row)

    def _init(self, key: jax.Array) -> State:
        starts = jnp.asarray(self._starts)
        row = starts[jax.random.bits(key, dtype=jnp.uint32) % len(starts) if len(starts) > 1 else 0]
        return State(
            # Splitting has made a key's own bits random. Hashing them again would cost a sixth of a step.
            current_player=(jax.random.key_data(key)[-1] & 1).astype(jnp.int32),
            observation=self._planes(rows.board_of(row)),
            rewards=jnp.zeros(2, jnp.float32),
            terminated=jnp.bool_(False),
            truncated=jnp.bool_(False),
            legal_action_mask=self._flags(game.legal(self._grid, rows.board_of(row))),
            _step_count=jnp.int32(0),
            _row=row,
            _rules=self.rules,
        )

    def _step(self, state: Any, action: jax.Array, key: Any) -> State:
        grid, board, action = self._grid, rows.board_of(state._row), jnp.asarray(action).astype(jnp.int32)
        # The move is empty if it is illegal. Under `vmap` this runs for finished games too.
        move = game.legal(grid, board).only(action).kept_if(~state.terminated)  # type: ignore[attr-defined]
        played = move != game.nothing(move)
        board = jax.lax.while_loop(
            lambda board: played & game.unsettled(board, game.exploding(grid, board)),
            lambda board: game.wave(grid, board, game.exploding(grid, board)),
            game.place(grid, board, move),
        )
        # The same cells again, which lets XLA leave `mine` out of the loop
        board = game.swapped(board._replace(mine=(board.ones | board.twos | board.fours) & ~board.theirs))
        reward = jnp.where(played, game.lost(board), -1)
        out_of_moves = (state._step_count >= self.max_moves) & (reward == 0)
        return state.replace(
            current_player=1 - state.current_player,
            rewards=jnp.where(jnp.arange(2) == state.current_player, reward, -reward).astype(jnp.float32),
            terminated=(reward != 0) | out_of_moves,
            truncated=out_of_moves,
            legal_action_mask=self._flags(game.legal(grid, board)),
            _row=rows.row_of(board, 1 - state._row[rows.SEAT], jnp.where(played, action, NO_MOVE)),
        )

    def _step_with_illegal_action(self, state: State, loser: jax.Array) -> State:
        """`_step` has ended the game. It also knows a number off the board, which pgx would clip to a cell."""
        return state

    def _observe(self, state: Any, player_id: jax.Array) -> jax.Array:
        board, own = rows.board_of(state._row), player_id == state.current_player
        return self._planes(jax.tree.map(functools.partial(jnp.where, own), board, game.swapped(board)))

    def _flags(self, cells: Any) -> jax.Array:
        return cells.flags(self.rules.cells)

    def _planes(self, board: Bitboard) -> jax.Array:
        """Each cell's seven numbers are looked up, which is quicker than stacking planes."""
        low, high, theirs = map(self._flags, (board.ones | board.fours, board.twos | board.fours, board.theirs))
        index = jax.lax.optimization_barrier(low + 2 * high + 3 * theirs + 7 * self.rules.critical_mass.ravel())
        planes = jnp.asarray(_CELL_PLANES).at[index].get(mode="promise_in_bounds", wrap_negative_indices=False)
        return planes.reshape(self.rules.rows, self.rules.cols, 7)


def make(
    env_id: str = "ChainReaction-5x5", *, start: Start = "empty", max_moves: int | None = None, **rules: Any
) -> ChainReaction:
    """A pgx environment. `variant`, `rows` and `cols` change the id's rules, as they do in `gym.make`."""
    for name in rules:
        one_of("an argument of make", name, ("start", "max_moves", "variant", "rows", "cols", "players"))
    return ChainReaction(dataclasses.replace(rules_of_id(env_id), **rules), start, max_moves)


def _id(rules: Rules) -> str:
    return f"chain_reaction_{rules}"
