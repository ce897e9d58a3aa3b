"""Chain Reaction as an environment of pgx, which is a library of board games in JAX."""

import dataclasses
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import pgx

from ..game import render
from ..game.book import Start
from ..game.positions import Positions
from ..game.rules import Rules, RulesLike, rules_from
from ..plumbing.checks import whole
from ..plumbing.signatures import listing_choices
from . import rows
from .chance import below, noise_of
from .game import Game
from .states import STATIC, pytree


@pytree
class State(pgx.State):
    """The pgx state of one game or of a batch.

    As in all of pgx, `current_player` is a player's id, 0 or 1. `init` chooses at random which id moves first. So a
    player's id may differ from their seat, which is their place in the turn order.
    """

    _row: jax.Array  # the position, as `rows.py` describes
    _rules: Rules = dataclasses.field(metadata=STATIC)

    @property
    def env_id(self) -> Any:
        """The id of the environment that this state belongs to."""
        return _id(self._rules)

    def to_svg(self, *, color_theme: str | None = None, scale: float | None = None) -> str:
        """Return an SVG picture of the board, or of a batch of boards side by side, enlarged by `scale`.

        `color_theme` is ignored, because there is only one theme.
        """
        return render.svg([state._repr_png_() for state in rows.to_positions(self._rules, self._row)], scale or 1)

    def save_svg(self, filename: Any, *, color_theme: str | None = None, scale: float | None = None) -> None:
        """Write the picture from `to_svg` to `filename`, enlarged by `scale`. `color_theme` is ignored."""
        Path(filename).write_text(self.to_svg(scale=scale), encoding="utf-8")


class ChainReaction(pgx.Env):
    """The pgx environment that `make` returns. A step is one player's move."""

    version = "v0"
    num_players = 2

    def __init__(
        self, rules: Rules, start: Start = "empty", max_moves: int | None = None, observation: str = "planes"
    ) -> None:
        self.rules = rules
        self.max_moves = rules.max_moves if max_moves is None else whole("max_moves", max_moves, 1, 10**9)
        self._game = Game(rules, start)
        self._kind = self._game.interface(observation).observation

    @property
    def id(self) -> Any:
        """The environment's id, which includes its rules."""
        return _id(self.rules)

    def positions(self, states: State) -> Positions:
        """Return `states`, which is one state or a batch, as the `Positions` that this package's agents take.

        Any batch axes are flattened into one. This method cannot run under `jit`.
        """
        return rows.to_positions(states._rules, states._row)

    def _init(self, key: jax.Array) -> State:
        start_noise, player_noise = noise_of(key, 2)
        row = self._game.start(start_noise)
        return State(
            current_player=below(player_noise, 2),  # 0 or 1, at random
            observation=None,  # pgx fills it in
            rewards=jnp.zeros(2, jnp.float32),
            terminated=jnp.bool_(False),
            truncated=jnp.bool_(False),
            legal_action_mask=self._game.mask(row),
            _step_count=jnp.int32(0),
            _row=row,
            _rules=self.rules,
        )

    def _step(self, state: Any, action: jax.Array, key: Any) -> State:
        cell = jnp.asarray(action).astype(jnp.int32)
        can_play = self._game.is_legal(state._row, cell) & ~state.terminated
        row = self._game.play(state._row, cell, wanted=can_play)
        # The mover's reward is 1 for a winning move, 0 for any other legal move, and -1 for an illegal move.
        reward = jnp.where(can_play, rows.is_over(row).astype(jnp.float32), -1)
        # pgx has already added this move to `_step_count`. A move that ends the game is not truncated.
        at_move_limit = (state._step_count >= self.max_moves) & (reward == 0)
        return state.replace(
            current_player=1 - state.current_player,
            rewards=jnp.where(jnp.arange(2, dtype=jnp.int32) == state.current_player, reward, -reward),
            terminated=(reward != 0) | at_move_limit,  # unlike Gymnasium, pgx ends a game only if this is set
            truncated=at_move_limit,
            legal_action_mask=self._game.mask(row),
            _row=row,
        )

    def _step_with_illegal_action(self, state: State, loser: jax.Array) -> State:
        """Return the state unchanged, because `_step` has already ended the game.

        pgx calls this method to end the game after an illegal move. But pgx's check can miss an action that is off the
        board, because it treats the action as one of the cells. So `_step` handles all illegal moves itself.
        """
        return state

    def _observe(self, state: Any, player_id: jax.Array) -> jax.Array:
        row = state._row
        # If `player_id` is the very same object as `current_player`, the observer is sure to be the mover, and the
        # sides need no swapping. JAX makes this check once, while it traces the code.
        if player_id is not state.current_player:
            # Ids and seats are 0 or 1, so the XOR flips the seat exactly when `player_id` is not the player to move.
            row = rows.seen_by(row, rows.seat_to_move(row) ^ state.current_player ^ player_id)
        return self._game.observe(row, self._kind)


@listing_choices
def make(
    env_id: str = "ChainReaction-5x5",
    *,
    rules: RulesLike | None = None,
    variant: str | None = None,
    rows: int | None = None,
    cols: int | None = None,
    players: int | None = None,
    surplus: str | None = None,
    start: Start = "empty",
    max_moves: int | None = None,
    observation: str = "planes",
) -> ChainReaction:
    """Make a pgx environment, in which the caller plays both sides.

    Args:
        env_id: One of the four registered ids.
        rules: An id such as "ChainReaction-7x7", text such as "classic-6x5", or a `Rules`. It takes the place of the
            rules of `env_id`.
        variant: "paper" or "classic". This and the next four arguments each override one setting of the rules.
        rows: The board's height, from 2 to 20.
        cols: The board's width, from 2 to 20.
        players: Only 2 is supported.
        surplus: "kept" or "lost": what becomes of the extra orbs in an exploding cell.
        start: Where games begin: "empty" for the empty board, "balanced" for mid-game positions in which neither side
            is ahead, "mixed" for anything from the empty board up to such a position, or a sequence of states.
        max_moves: The number of moves, by all players, after which a game is truncated. By default 40 for each cell.
        observation: "planes", "board", "features-v2" or "features".

    Returns:
        The environment.

    Example:
        >>> import jax
        >>> state = make("ChainReaction-5x5").init(jax.random.key(0))
        >>> state.observation.shape
        (5, 5, 7)
    """
    rules = rules_from(rules or env_id, variant=variant, rows=rows, cols=cols, players=players, surplus=surplus)
    return ChainReaction(rules, start, max_moves, observation)


def _id(rules: Rules) -> str:
    return f"chain_reaction_{rules}"
