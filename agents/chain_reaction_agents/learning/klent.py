"""KLENT (Ota, Osa, Omura and Harada, 2026): learn each move's value, and shift the policy towards better moves.

The class follows the interface `Algorithm`, which `rollouts.py` explains.
"""

from typing import Any, NamedTuple

import numpy as np

from chain_reaction_env import Positions
from chain_reaction_env.agents.sampling import sample, softmax

from ..networks.base import Forward
from .rollouts import Rollout, Samples
from .settings import KlentSettings

# For prioritised replay, the size of a TD error is clipped to this range. The lower limit gives every position a chance
# to be drawn, and the upper limit keeps any one position's chance small, so that few are drawn twice.
_MIN_TD_ERROR = 0.02
_MAX_TD_ERROR = 0.5


class Klent(NamedTuple):
    settings: KlentSettings
    searches: bool = False  # The trained agent plays from its policy, with no tree search.

    def improve(self, network: Forward, positions: Positions, noise: np.ndarray) -> tuple[np.ndarray, Samples]:
        """In each position, shift the policy a small step towards the better moves, and then sample a move from it.

        Return the sampled moves and the training targets. Two terms keep the step small: a bonus for the new
        policy's entropy, and a penalty for its KL divergence from the network's policy.
        """
        logits, values, advantages = network(positions)
        settings = self.settings
        q = np.tanh(values[:, None] + advantages)  # each move's value, from -1 to 1
        # The softmax of `shifted` is the policy p that maximises
        #     sum(p * q) + settings.entropy * entropy(p) - settings.divergence * KL(p || the network's policy)
        shifted = (q + settings.divergence * logits) / (settings.entropy + settings.divergence)
        improved = np.where(positions.masks(), shifted, -np.inf)  # the new policy's logits
        moves = sample(improved, temperature=1, noise=noise)
        policy = softmax(improved)
        weights = np.zeros_like(q)  # The move-value loss uses only the move that was played.
        weights[np.arange(len(moves)), moves] = 1
        return moves, Samples(
            positions,
            policy,
            values=(policy * q).sum(axis=1),
            move_values=q,
            move_weights=weights,
            td_errors=np.zeros_like(values),
        )

    def add_returns(self, network: Forward, rollout: Rollout, final_positions: Positions) -> None:
        """Set each played move's target to its lambda-return, in place.

        `final_positions` holds each game's position after the rollout's last ply. The players take turns, so the return
        is negated at each ply.
        """
        rows = np.arange(len(final_positions))
        trace = self.settings.trace  # lambda
        # Only the final positions' values are needed, and not their moves, so the noise does not matter.
        _, final_samples = self.improve(network, final_positions, noise=np.zeros(len(rows), np.uint64))
        next_return = final_samples.values  # the return of the next position, from the opponent's point of view
        for samples, moves, won, ended in reversed(rollout):
            expected = samples.move_values[rows, moves]
            # A game that ended without a win was truncated. There, the network's own estimate is kept.
            outcome_if_not_won = np.where(ended, expected, -next_return)
            outcome = np.where(won, 1, outcome_if_not_won)
            samples.move_values[rows, moves] = outcome
            samples.td_errors[:] = outcome - expected
            next_return = (1 - trace) * samples.values + trace * outcome

    def draw(self, replay_buffer: Samples, count: int, rng: np.random.Generator, progress: float) -> Samples:
        """Draw `count` samples by prioritised replay (Schaul and others, 2016), which prefers large TD errors.

        `progress` is the share of the run's budget that is spent. Playing a position costs far less than learning from
        it, so it pays to play many and favour the most useful.
        """
        order = rng.permutation(len(replay_buffer.positions))
        settings = self.settings
        error_sizes = np.abs(replay_buffer.td_errors[order], dtype=np.float64).clip(_MIN_TD_ERROR, _MAX_TD_ERROR)
        priorities = error_sizes**settings.priority
        cumulative = priorities.cumsum()
        # Systematic sampling: evenly spaced points along the cumulative priorities, with one random offset.
        points = (np.arange(count) + rng.random()) / count * cumulative[-1]
        drawn = rng.permutation(cumulative.searchsorted(points))  # indices into `order` and `priorities`
        samples = replay_buffer.take(order[drawn])
        # Importance weights undo the bias of the draw: partly at first, and fully by the end of the run.
        beta = settings.correction + (1 - settings.correction) * progress
        weights = priorities[drawn] ** -beta
        return samples._replace(move_weights=samples.move_weights * (weights / weights.mean())[:, None])

    def loss(self, policy_loss: Any, value_loss: Any, move_loss: Any) -> Any:
        """Combine the three losses.

        Despite its name, `value_weight` scales `move_loss` and not `value_loss`. The moves' values matter most, because
        `improve` builds the new policy from them.
        """
        return policy_loss + self.settings.value_weight * move_loss + value_loss
