"""One learner's episodes in JAX. They have the same seats, rewards and endings as the episodes of `gym.make`.

A seat is a player's number in the turn order, and a ply is one player's move. Noise is a random uint32 number. The
argument `weights` holds the parameters of any opponent that is a JAX network.

Under `vmap`, every game runs the same code, so no game can skip a move with an `if`. Instead, a flag called `wanted`
says whether the game will use the move. An unwanted move places no orb, so the batch never waits for its explosions.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from ..episodes.shaping import Shaping
from . import rows
from .chance import below, noise_of
from .game import Game
from .opponents import Opponents
from .states import Replaceable, pytree


@pytree
class EnvState(Replaceable):
    row: jax.Array  # the position, as `rows.py` describes
    seat: jax.Array  # the learner's seat, or the seat to move if the learner plays both sides
    opponent: jax.Array  # this episode's opponent, as an index into the pool of opponents
    plies: jax.Array  # the number of plies since the starting position
    time: jax.Array  # the number of steps that the learner has taken


class Outcome(NamedTuple):
    reward: jax.Array
    game_reward: jax.Array  # without shaping
    terminated: jax.Array
    illegal_move: jax.Array
    mover: jax.Array  # the seat that the rewards are for


class Episodes(NamedTuple):
    """The fixed settings of an environment's episodes, with the pure functions that begin and step them."""

    game: Game
    opponents: Opponents | None  # None if the learner plays both sides
    seat: int | None  # the learner's seat, or None for a random seat in each episode
    max_moves: int
    replaces_illegal_moves: bool
    shaping: Shaping | None

    def begin(self, key: jax.Array, weights: Any, wanted: Any = True) -> EnvState:
        """Return the first state of a new episode. If the opponent is to move first, it has already moved.

        Pass false for `wanted` if the state will be discarded. The opponent then does not move.
        """
        start_noise, seat_noise, opponent_noise, *reply_noise = noise_of(key, 5)  # an opponent's move needs two numbers
        row = self.game.start(start_noise)
        zero = jnp.int32(0)
        state = EnvState(row=row, seat=rows.seat_to_move(row), opponent=zero, plies=zero, time=zero)
        if self.opponents is None:
            return state
        seat = below(seat_noise, 2) if self.seat is None else jnp.int32(self.seat)
        state = state.replace(seat=seat, opponent=self.opponents.draw_member(opponent_noise))
        if (self.game.starts[:, rows.SEAT] == self.seat).all():  # the learner is to move in every starting position
            return state
        return self._let_opponent_reply(state, reply_noise, weights, wanted)

    def step(self, key: jax.Array, state: EnvState, action: Any, weights: Any) -> tuple[EnvState, Outcome]:
        """Play the learner's move and the opponent's reply. Return the new state and the outcome.

        If the opponent's first move already ended the game, the step only reports that ending.
        """
        replacement_noise, *reply_noise = noise_of(key, 3)  # one number for replacing an illegal move, two for a reply
        cell = jnp.asarray(action).astype(jnp.int32)
        can_move = self.is_under_way(state)
        is_illegal = can_move & ~self.game.is_legal(state.row, cell)
        forfeits = is_illegal & (not self.replaces_illegal_moves)
        if self.replaces_illegal_moves:
            cell = jnp.where(is_illegal, self.game.random_move(state.row, replacement_noise), cell)
        after = self._play(state, cell, wanted=can_move & ~forfeits)
        if self.opponents is not None:
            after = self._let_opponent_reply(after, reply_noise, weights, wanted=True)

        is_over = rows.is_over(after.row)
        # In a finished game, the player to move is the loser.
        has_lost = forfeits | (is_over & (rows.seat_to_move(after.row) == state.seat))
        terminated = forfeits | is_over
        game_reward = jnp.where(has_lost, -1, terminated.astype(jnp.float32))  # -1 for a loss, 1 for a win, or 0
        reward = game_reward + self._bonus(state, after, terminated)
        seat = rows.seat_to_move(after.row) if self.opponents is None else state.seat
        outcome = Outcome(reward, game_reward, terminated, is_illegal, mover=state.seat)
        return after.replace(seat=seat, time=state.time + 1), outcome

    def is_under_way(self, state: EnvState) -> jax.Array:
        return ~rows.is_over(state.row) & (state.plies < self.max_moves)

    def _play(self, state: EnvState, cell: jax.Array, wanted: jax.Array) -> EnvState:
        row = jnp.where(wanted, self.game.play(state.row, cell, wanted), state.row)
        return state.replace(row=row, plies=state.plies + wanted.astype(jnp.int32))

    def _let_opponent_reply(self, state: EnvState, noise: list[jax.Array], weights: Any, wanted: Any) -> EnvState:
        """Return the state after the opponent's move, if it is the opponent's turn and the move is `wanted`."""
        assert self.opponents
        should_reply = wanted & self.is_under_way(state) & (rows.seat_to_move(state.row) != state.seat)
        cell = self.opponents.move(state.opponent, state.row, jnp.stack(noise), should_reply, weights)
        return self._play(state, cell, wanted=should_reply)

    def _bonus(self, before: EnvState, after: EnvState, terminated: jax.Array) -> Any:
        """Return the extra reward from shaping, computed as in `Shaping.bonus`."""
        shaping = self.shaping
        if not shaping:
            return 0

        def potential(state: EnvState) -> jax.Array:
            lead = self.game.lead(rows.seen_by(state.row, before.seat), shaping.by_cells)
            return lead.astype(jnp.float32) * (shaping.scale / self.game.rules.cells)

        return shaping.discount * jnp.where(terminated, 0, potential(after)) - potential(before)
