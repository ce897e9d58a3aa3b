"""KLENT (Ota, Osa, Omura and Harada, 2026): learn each move's value, and lean the policy towards the better moves."""

from typing import Any, NamedTuple

import numpy as np

from chain_reaction_env import Positions
from chain_reaction_env.agents.sampling import sample, softmax

from ..networks.base import Forward
from .rollouts import Rollout, Samples
from .settings import KlentSettings

# Limits of a TD error: every position has a chance, and few are drawn twice.
_LEAST = 0.02
_MOST = 0.5


class Klent(NamedTuple):
    settings: KlentSettings
    searches: bool = False

    def improve(self, network: Forward, positions: Positions, noise: np.ndarray) -> tuple[np.ndarray, Samples]:
        """A small step, held back by the policy's entropy and by its divergence from the network's own."""
        logits, values, advantages = network(positions)
        s = self.settings
        q = np.tanh(values[:, None] + advantages)
        improved = np.where(positions.masks(), (q + s.divergence * logits) / (s.entropy + s.divergence), -np.inf)
        moves = sample(improved, 1, noise)
        policy = softmax(improved)
        weights = np.zeros_like(q)
        weights[np.arange(len(moves)), moves] = 1
        return moves, Samples(positions, policy, (policy * q).sum(axis=1), q, weights, np.zeros_like(values))

    def add_returns(self, network: Forward, rollout: Rollout, reached: Positions) -> None:
        """The move that was played learns its lambda-return, whose sign flips each ply."""
        rows = np.arange(len(reached))
        trace = self.settings.trace
        later = self.improve(network, reached, np.zeros(len(rows), np.uint64))[1].values
        for samples, moves, won, ended in reversed(rollout):
            expected = samples.move_values[rows, moves]
            outcome = np.where(won, 1, np.where(ended, expected, -later))
            samples.move_values[rows, moves] = outcome
            samples.td_errors[:] = outcome - expected
            later = (1 - trace) * samples.values + trace * outcome

    def draw(self, window: Samples, count: int, rng: np.random.Generator, progress: float) -> Samples:
        """Prioritised replay (Schaul and others, 2016), since playing a position costs far less than learning it."""
        order = rng.permutation(len(window.positions))
        s = self.settings
        odds = np.abs(window.td_errors[order], dtype=np.float64).clip(_LEAST, _MOST) ** s.priority
        ends = odds.cumsum()
        drawn = rng.permutation(ends.searchsorted((np.arange(count) + rng.random()) / count * ends[-1]))
        samples = window.take(order[drawn])
        weights = odds[drawn] ** -(s.correction + (1 - s.correction) * progress)
        return samples._replace(move_weights=samples.move_weights * (weights / weights.mean())[:, None])

    def loss(self, policy: Any, value: Any, move_value: Any) -> Any:
        return policy + self.settings.value_weight * move_value + value
