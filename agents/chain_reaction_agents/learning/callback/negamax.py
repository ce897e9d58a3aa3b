"""Turning the returns in Stable-Baselines3's buffers into those of a learner that has both sides.

Each step is one ply, so the next position's value is the other player's, and counts against the mover:

    value = reward - gamma * next value

The sign goes into what the buffers hold, and never into the model's `gamma`. So no saved file can have it wrong.
"""

import numpy as np
import torch
from stable_baselines3.common.buffers import ReplayBuffer, RolloutBuffer


def turn_rollout(buffer: RolloutBuffer, rewards: np.ndarray, last_values: torch.Tensor, dones: np.ndarray) -> None:
    """Work out a full rollout's returns again. `rewards`, (steps, games), are those that the environment gave."""
    bootstraps = buffer.rewards - rewards  # SB3 has added the next position's value wherever a game was truncated
    buffer.rewards = rewards - bootstraps
    gamma = buffer.gamma
    try:
        buffer.gamma = -gamma
        buffer.compute_returns_and_advantage(last_values, dones)
    finally:
        buffer.gamma = gamma


class Replay:
    """Rewrites each transition that a replay buffer receives.

    The learner's target is `reward + (1 - done) * gamma * next value`. We store the `done` that makes `1 - done` the
    factor that we want, which for one ply is -1. Each transition so carries its own sign, and the buffer may also hold
    games against an opponent.
    """

    def __init__(self, buffer: ReplayBuffer, gamma: float) -> None:
        self._buffer = buffer
        self._gamma = gamma
        self._span = getattr(buffer, "n_steps", 1)  # the plies of one return
        self._plies = np.zeros(buffer.n_envs, int)  # that are stored of each game in progress

    def turn_newest(self) -> None:
        buffer = self._buffer
        newest = (buffer.pos - 1) % buffer.buffer_size
        ended = buffer.dones[newest] == 1
        terminated = ended & (buffer.timeouts[newest] == 0)
        factors = np.where(terminated, 0, -1)
        self._set_factors(newest, np.arange(buffer.n_envs), factors)
        for plies_back in range(1, min(self._span, buffer.buffer_size)):
            games = np.flatnonzero(self._plies >= plies_back)
            self._extend(newest - plies_back, newest, games)
        self._plies = np.where(ended, 0, self._plies + 1)

    def _extend(self, row: int, newest: int, games: np.ndarray) -> None:
        """Add the newest ply to the returns that began in an earlier row."""
        buffer = self._buffer
        weights = self._gamma * (1 - buffer.dones[row, games])
        buffer.rewards[row, games] += weights * buffer.rewards[newest, games]
        buffer.next_observations[row, games] = buffer.next_observations[newest, games]
        self._set_factors(row, games, weights * (1 - buffer.dones[newest, games]))

    def _set_factors(self, row: int, games: np.ndarray, factors: np.ndarray) -> None:
        buffer = self._buffer
        buffer.dones[row, games] = 1 - factors
        # A buffer of n-step returns must add nothing to ours. It stops at any `done` but 0, and at a timeout.
        buffer.timeouts[row, games] = buffer.dones[row, games] == 0
