"""`MoveNetwork` as a policy for Stable-Baselines3."""

from typing import Any

import torch
from gymnasium import spaces
from torch import Tensor

from chain_reaction_env.plumbing.checks import whole, within

from ..base import MAX_BLOCKS, MAX_CHANNELS
from ..sb3 import NetworkPolicy, Trunk, altered_observations_error, can_check_values, choose_moves, log_chances
from .compiled import KIND_WITH
from .module import MoveNetwork


class _Moves(Trunk):
    def __init__(self, space: spaces.Space, width: int, layers: int) -> None:
        super().__init__()
        self.shape = space.shape or ()
        # The shape must be (features, rows, cols). KIND_WITH maps a number of features to the observation's name.
        if len(self.shape) != 3 or self.shape[0] not in KIND_WITH:
            raise ValueError(
                f'MovePolicy takes observation="features-v2", and not {space!r:.60}: pass that to the environment, '
                "and leave out the wrappers that change it"
            )
        width = whole("width", width, 4, MAX_CHANNELS)
        layers = whole("layers", layers, 1, MAX_BLOCKS)
        self.network = MoveNetwork(width, layers, KIND_WITH[self.shape[0]])

    def prepare_observations(self, observations: Tensor) -> Tensor:
        observations = observations.reshape(-1, *self.shape)
        legal = observations[:, 0]  # this plane holds only 0 and 1, unless a wrapper has rescaled the observations
        if can_check_values(observations) and not torch.equal(legal, legal.round().clamp(0, 1)):
            raise altered_observations_error("MovePolicy", "normalised or rescaled ones")
        return observations


class MovePolicy(NetworkPolicy):
    """A policy for MaskablePPO on `observation="features-v2"`. One small network scores each legal move, on any board.

    Pass its size in the model's `policy_kwargs`.

    Args:
        observation_space: Given by Stable-Baselines3.
        action_space: Given by Stable-Baselines3.
        lr_schedule: Given by Stable-Baselines3.
        width: The number of units in each hidden layer.
        layers: The number of hidden layers.
        control_variate: Drawing moves at random makes the returns noisy. This is the weight, from 0 to 100, of a
            correction for that noise. With 0 you get PPO's usual returns, and with `gae_lambda / (1 - gae_lambda)` the
            returns of Expected SARSA(lambda).
        **kwargs: The other arguments of a Stable-Baselines3 policy, such as `optimizer_class`.

    Example:
        >>> from sb3_contrib import MaskablePPO
        >>> from chain_reaction_env.sb3 import ChainReactionVecEnv
        >>> envs = ChainReactionVecEnv(observation="features-v2")
        >>> model = MaskablePPO(MovePolicy, envs, policy_kwargs={"width": 96})
    """

    def __init__(
        self,
        observation_space: spaces.Space,
        action_space: spaces.Space,
        lr_schedule: Any,
        *,
        width: int = 64,
        layers: int = 2,
        control_variate: float = 0,
        **kwargs: Any,
    ) -> None:
        size = {"width": width, "layers": layers}
        super().__init__(_Moves, size, observation_space, action_space, lr_schedule, **kwargs)
        self.control_variate = within("control_variate", control_variate, 0, 100)

    def forward(self, obs: Any, deterministic: bool = False, action_masks: Any = None) -> tuple[Tensor, Tensor, Tensor]:
        """Return the chosen moves, the values that SB3 builds its returns from, and the moves' log-probabilities.

        A move that is drawn at random may be better or worse than the policy's average move. The difference is luck,
        for which the earlier moves should get no credit or blame. But SB3 passes it back to them, with this formula
        (rewards and discounting are left out):

            the previous move's return = (1 - gae_lambda) * this position's value + gae_lambda * this move's return

        The luck is part of this move's return. To offset it, SB3 is given `value - control_variate * luck` in place of
        the value. The luck averages 0 under the policy, so the mean return is unchanged.
        """
        log_probabilities, action_values = self._by_move(obs, action_masks)
        moves = choose_moves(log_probabilities, deterministic)
        values = (log_probabilities.detach().exp() * action_values).sum(1, keepdim=True)
        luck = action_values.gather(1, moves) - values
        return moves[:, 0], values - self.control_variate * luck, log_probabilities.gather(1, moves)[:, 0]

    def evaluate_actions(self, obs: Any, actions: Tensor, action_masks: Any = None) -> tuple[Tensor, Tensor, Any]:
        """Return the values, log-probabilities and entropies that PPO learns from.

        In place of a position's value, this gives the action value of the move that was played. PPO's value loss then
        trains that one move's action value.
        """
        log_probabilities, action_values = self._by_move(obs, action_masks)
        moves = actions.long().reshape(-1, 1)
        entropy = -(log_probabilities.exp() * log_probabilities).sum(1)
        return action_values.gather(1, moves), log_probabilities.gather(1, moves)[:, 0], entropy

    def _by_move(self, obs: Any, action_masks: Any) -> tuple[Tensor, Tensor]:
        """Return each move's log-probability and action value, both with the shape (n, cells)."""
        trunk: Any = self.mlp_extractor
        logits, worth = trunk.network.by_move(trunk.prepare_observations(self.extract_features(obs)))
        return log_chances(logits.float(), action_masks), worth.tanh().float()

    def _get_constructor_parameters(self) -> dict[str, Any]:
        return super()._get_constructor_parameters() | {"control_variate": self.control_variate}
