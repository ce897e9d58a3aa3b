"""Gumbel AlphaZero (Danihelka and others, 2022): the network learns what a tree search around it finds."""

from typing import Any, NamedTuple

import numpy as np

from chain_reaction_env import Positions

from ..networks.base import Forward
from ..players.network_agent import searching
from .rollouts import Rollout, Samples
from .settings import AlphaZeroSettings


class AlphaZero(NamedTuple):
    settings: AlphaZeroSettings
    searches: bool = True

    def improve(self, network: Forward, positions: Positions, noise: np.ndarray) -> tuple[np.ndarray, Samples]:
        s = self.settings
        found = searching(network, s.simulations, s.considered, s.value_scale).search(positions, noise)
        values = (found.policy * found.move_values).sum(axis=1)
        tried = np.sqrt(found.visits, dtype=np.float32)
        weights = tried / tried.sum(axis=1, keepdims=True)
        return found.moves, Samples(positions, found.policy, values, found.move_values, weights, np.zeros_like(values))

    def add_returns(self, network: Forward, rollout: Rollout, reached: Positions) -> None:
        """Lambda-returns. The search chose to explore, so only a move's TD error counts, and not its own cost."""
        rows = np.arange(len(reached))
        later = None
        for samples, moves, won, ended in reversed(rollout):
            expected = samples.move_values[rows, moves]
            outcome = np.where(won, 1, expected if later is None else np.where(ended, expected, -later))
            change = self.settings.trace * (outcome - expected)
            later = np.clip(samples.values + change, -1, 1)
            samples.values[:] = later
            samples.move_values[rows, moves] += change

    def draw(self, window: Samples, count: int, rng: np.random.Generator, progress: float) -> Samples:
        """In a random order, and none twice before all have come."""
        return window.take(np.resize(rng.permutation(len(window.positions)), count))

    def loss(self, policy: Any, value: Any, move_value: Any) -> Any:
        return policy + self.settings.value_weight * value + self.settings.move_weight * move_value
