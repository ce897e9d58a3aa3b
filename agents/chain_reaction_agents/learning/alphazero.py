"""Gumbel AlphaZero (Danihelka and others, 2022): the network guides a tree search, and learns from its results.

The class follows the interface `Algorithm`, which `rollouts.py` explains.
"""

from typing import Any, NamedTuple

import numpy as np

from chain_reaction_env import Positions

from ..networks.base import Forward
from ..players.network_agent import with_tree_search
from .rollouts import Rollout, Samples
from .settings import AlphaZeroSettings


class AlphaZero(NamedTuple):
    settings: AlphaZeroSettings
    searches: bool = True

    def improve(self, network: Forward, positions: Positions, noise: np.ndarray) -> tuple[np.ndarray, Samples]:
        """Search each position. Return the moves to play, and the search's results as training targets."""
        settings = self.settings
        searcher = with_tree_search(network, settings.simulations, settings.considered, settings.value_scale)
        found = searcher.search(positions, noise)
        values = (found.policy * found.move_values).sum(axis=1)
        # In the loss, each move's value is weighted by the square root of how often the search visited the move.
        sqrt_visits = np.sqrt(found.visits, dtype=np.float32)
        weights = sqrt_visits / sqrt_visits.sum(axis=1, keepdims=True)
        return found.moves, Samples(
            positions,
            found.policy,
            values=values,
            move_values=found.move_values,
            move_weights=weights,
            td_errors=np.zeros_like(values),  # only `klent.py` uses these
        )

    def add_returns(self, network: Forward, rollout: Rollout, final_positions: Positions) -> None:
        """Turn the rollout's value targets into lambda-returns, in place.

        For each position, with the setting `trace` as the lambda:

            return = value + lambda * (outcome - expected)

        `outcome` is the return that followed the move played, and `expected` is the search's value for that move. So
        exploring with a poor move does not lower the position's value, unless the move did even worse than expected.
        """
        games = np.arange(len(final_positions))
        next_return = None  # the return of the next position, from the opponent's point of view
        for samples, moves, won, ended in reversed(rollout):
            expected = samples.move_values[games, moves]
            # At the rollout's last ply, or where a game was truncated, the search's own estimate stands.
            outcome_if_not_won = expected if next_return is None else np.where(ended, expected, -next_return)
            outcome = np.where(won, 1, outcome_if_not_won)
            change = self.settings.trace * (outcome - expected)
            returns = np.clip(samples.values + change, -1, 1)
            samples.values[:] = returns
            samples.move_values[games, moves] += change
            next_return = returns

    def draw(self, replay_buffer: Samples, count: int, rng: np.random.Generator, progress: float) -> Samples:
        """Draw `count` samples from the replay buffer, at random.

        No sample is drawn twice until every sample has been drawn once.
        """
        order = rng.permutation(len(replay_buffer.positions))
        return replay_buffer.take(np.resize(order, count))  # `resize` cuts `order` short, or repeats it

    def loss(self, policy_loss: Any, value_loss: Any, move_loss: Any) -> Any:
        return policy_loss + self.settings.value_weight * value_loss + self.settings.move_weight * move_loss
