"""`MoveNetwork` as a policy for Stable-Baselines3."""

from typing import Any

import torch
from gymnasium import spaces
from torch import Tensor

from chain_reaction_env.plumbing.checks import whole

from ..base import MAX_BLOCKS, MAX_CHANNELS
from ..sb3 import NetworkPolicy, Trunk, can_look_at, log_chances, not_the_environments
from .compiled import KIND_WITH
from .module import MoveNetwork


class _Moves(Trunk):
    def __init__(self, space: spaces.Space, width: int, layers: int) -> None:
        super().__init__()
        self.shape = space.shape or ()
        if len(self.shape) != 3 or self.shape[0] not in KIND_WITH:
            raise ValueError(
                f'MovePolicy takes observation="features-v2", and not {space!r:.60}: pass that to the environment, '
                "and leave out the wrappers that change it"
            )
        width = whole("width", width, 4, MAX_CHANNELS)
        layers = whole("layers", layers, 1, MAX_BLOCKS)
        self.network = MoveNetwork(width, layers, KIND_WITH[self.shape[0]])

    def prepared(self, observations: Tensor) -> Tensor:
        observations = observations.reshape(-1, *self.shape)
        legal = observations[:, 0]
        if can_look_at(observations) and not torch.equal(legal, legal.round().clamp(0, 1)):
            raise not_the_environments("MovePolicy", "normalised or rescaled ones")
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
        **kwargs: Any,
    ) -> None:
        size = {"width": width, "layers": layers}
        super().__init__(_Moves, size, observation_space, action_space, lr_schedule, **kwargs)

    def evaluate_actions(self, obs: Any, actions: Tensor, action_masks: Any = None) -> tuple[Tensor, Tensor, Any]:
        """Return the values, log-probabilities and entropies that PPO learns from.

        Each value is the action value of the move that was played, so that the values learn to tell moves apart.
        """
        trunk: Any = self.mlp_extractor
        logits, worth = trunk.network.by_move(trunk.prepared(self.extract_features(obs)))
        logarithms = log_chances(logits.float(), action_masks)
        moves = actions.long().reshape(-1, 1)
        entropy = -(logarithms.exp() * logarithms).sum(1)
        return worth.gather(1, moves).tanh().float(), logarithms.gather(1, moves)[:, 0], entropy
