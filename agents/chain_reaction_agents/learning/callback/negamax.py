"""Correcting the returns in the buffers of Stable-Baselines3 (SB3), for a learner that plays both sides.

Each step is one ply, so the next position's value is the other player's, and counts against the mover:

    value = reward - gamma * next value

To "turn" a rollout or a transition is to give it this minus sign. Only the buffers are changed, and never the model's
own `gamma`, so a saved model cannot have a negative `gamma`.
"""

import numpy as np
import torch
from stable_baselines3.common.buffers import ReplayBuffer, RolloutBuffer


def turn_rollout(buffer: RolloutBuffer, rewards: np.ndarray, last_values: torch.Tensor, dones: np.ndarray) -> None:
    """Recompute a full rollout's returns with the next value negated.

    `rewards` has the shape (steps, games), and holds the rewards as the environment gave them. For each game,
    `last_values` is the value of the position after the last step, and `dones` says whether that step ended the game.
    """
    # Wherever a game was truncated, SB3 has added the next position's value to the reward. Subtract that value instead.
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

    The learner's target is `reward + (1 - done) * gamma * next value`. Storing `done = 1 - factor` therefore
    multiplies the next value by `factor`. For one ply the factor is -1, and `done` is 2. Because each transition
    carries its own sign, the buffer may also hold games against an opponent.

    The buffer's arrays have a row for each step, and a column for each game.
    """

    def __init__(self, buffer: ReplayBuffer, gamma: float) -> None:
        self._buffer = buffer
        self._gamma = gamma
        self._span = getattr(buffer, "n_steps", 1)  # the number of plies that an n-step return covers
        self._plies = np.zeros(buffer.n_envs, int)  # how many plies of each game in progress are stored

    def turn_newest(self) -> None:
        """Rewrite the newest transition of each game, and extend the n-step returns that reach it."""
        buffer = self._buffer
        newest = (buffer.pos - 1) % buffer.buffer_size
        ended = buffer.dones[newest] == 1
        terminated = ended & (buffer.timeouts[newest] == 0)
        factors = np.where(terminated, 0, -1)  # A game that was won has no next value, but a truncated game has one.
        self._set_factors(newest, np.arange(buffer.n_envs), factors)
        for plies_back in range(1, min(self._span, buffer.buffer_size)):
            games = np.flatnonzero(self._plies >= plies_back)
            self._extend(newest - plies_back, newest, games)
        self._plies = np.where(ended, 0, self._plies + 1)

    def _extend(self, row: int, newest: int, games: np.ndarray) -> None:
        """Add the ply in the row `newest` to the n-step returns that began in the earlier `row`, for these games."""
        buffer = self._buffer
        # The newest ply's reward takes the place of the old "next value", so it gets the same weight.
        weights = self._gamma * (1 - buffer.dones[row, games])
        buffer.rewards[row, games] += weights * buffer.rewards[newest, games]
        buffer.next_observations[row, games] = buffer.next_observations[newest, games]
        self._set_factors(row, games, weights * (1 - buffer.dones[newest, games]))

    def _set_factors(self, row: int, games: np.ndarray, factors: np.ndarray) -> None:
        buffer = self._buffer
        buffer.dones[row, games] = 1 - factors
        # These rows already include the later rewards, so SB3's n-step buffer must not add those again when sampled.
        # SB3 adds nothing after a non-zero `done` or a timeout, so mark each row whose `done` is 0 as a timeout.
        buffer.timeouts[row, games] = buffer.dones[row, games] == 0
