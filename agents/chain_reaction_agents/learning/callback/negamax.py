"""Correcting the returns in the buffers of Stable-Baselines3 (SB3), for a learner that plays both sides.

Each step is one ply, so the next position's value is the other player's, and counts against the mover:

    value = reward - gamma * next value

This minus sign goes into the buffers, and not into the model's `gamma`, so that a model is never saved with a negative
`gamma`.
"""

import numpy as np
import torch
from stable_baselines3.common.buffers import ReplayBuffer, RolloutBuffer


def negate_next_values(
    buffer: RolloutBuffer, rewards: np.ndarray, last_values: torch.Tensor, dones: np.ndarray
) -> None:
    """Recompute a full rollout's returns with the next value negated.

    `rewards` has the shape (steps, games), and holds the rewards as the environment gave them. For each game,
    `last_values` is the value of the position after the last step, and `dones` says whether that step ended the game.
    """
    # Wherever a game was truncated, SB3 has stored `reward + gamma * next value`. Change that plus to a minus.
    bootstraps = buffer.rewards - rewards
    buffer.rewards = rewards - bootstraps
    gamma = buffer.gamma
    try:
        buffer.gamma = -gamma
        buffer.compute_returns_and_advantage(last_values, dones)
    finally:
        buffer.gamma = gamma


class Replay:
    """Rewrites each transition that a replay buffer receives, so that the next value is negated.

    The learner's target is `reward + (1 - done) * gamma * next value`. So storing `done = 2` multiplies the next value
    by -1, and storing `done = 1 - factor` multiplies it by any `factor`. Because each transition carries its own sign,
    the buffer may also hold games against an opponent.

    The buffer's arrays have a row for each step, and a column for each game.
    """

    def __init__(self, buffer: ReplayBuffer, gamma: float) -> None:
        self._buffer = buffer
        self._gamma = gamma
        self._span = getattr(buffer, "n_steps", 1)  # the number of plies that an n-step return covers
        self._plies = np.zeros(buffer.n_envs, int)  # for each game, how many of its plies have been stored

    def negate_newest(self) -> None:
        """Rewrite the newest transition of each game, and extend the n-step returns that reach it."""
        buffer = self._buffer
        newest = (buffer.pos - 1) % buffer.buffer_size
        ended = buffer.dones[newest] == 1
        terminated = ended & (buffer.timeouts[newest] == 0)
        factors = np.where(terminated, 0, -1)  # A game that was won has no next value, but a truncated game has one.
        self._set_factors(newest, np.arange(buffer.n_envs), factors)
        for plies_back in range(1, min(self._span, buffer.buffer_size)):
            games = np.flatnonzero(self._plies >= plies_back)  # those whose earlier row is from the same game
            self._extend(newest - plies_back, newest, games)
        self._plies = np.where(ended, 0, self._plies + 1)

    def _extend(self, row: int, newest: int, games: np.ndarray) -> None:
        """Add the ply in the row `newest` to the n-step returns that began in the earlier `row`, for these games."""
        buffer = self._buffer
        # The row's target is `reward + weight * next value`. Replace that next value with the newest ply's own target,
        # which is `newest reward + (1 - newest done) * gamma * newest next value`.
        weights = self._gamma * (1 - buffer.dones[row, games])
        buffer.rewards[row, games] += weights * buffer.rewards[newest, games]
        buffer.next_observations[row, games] = buffer.next_observations[newest, games]
        self._set_factors(row, games, weights * (1 - buffer.dones[newest, games]))

    def _set_factors(self, row: int, games: np.ndarray, factors: np.ndarray) -> None:
        buffer = self._buffer
        buffer.dones[row, games] = 1 - factors
        # When SB3 samples an n-step return, it adds up later rewards until it meets a non-zero `done` or a timeout.
        # `_extend` adds those rewards already, so stop SB3 at once: where `done` is 0, mark a timeout.
        buffer.timeouts[row, games] = buffer.dones[row, games] == 0
