"""`MoveNetwork` as a policy for Stable-Baselines3."""

from typing import Any

import torch
from gymnasium import spaces
from torch import Tensor

from chain_reaction_env.kernels.features import COUNT
from chain_reaction_env.plumbing.checks import whole

from ..base import MAX_BLOCKS, MAX_CHANNELS
from ..sb3 import NetworkPolicy, Trunk, can_look_at, not_the_environments
from .module import MoveNetwork


class _Moves(Trunk):
    def __init__(self, space: spaces.Space, width: int, layers: int) -> None:
        super().__init__()
        self.shape = space.shape or ()
        if len(self.shape) != 3 or self.shape[0] != COUNT:
            raise ValueError(
                f'MovePolicy takes observation="features", and not {space!r:.60}: pass that to the environment, '
                "and leave out the wrappers that change it"
            )
        self.network = MoveNetwork(whole("width", width, 4, MAX_CHANNELS), whole("layers", layers, 1, MAX_BLOCKS))

    def prepared(self, observations: Tensor) -> Tensor:
        observations = observations.reshape(-1, *self.shape)
        if can_look_at(observations) and not torch.equal(legal := observations[:, 0], legal.round().clamp(0, 1)):
            raise not_the_environments("MovePolicy", "normalised or rescaled ones")
        return observations


class MovePolicy(NetworkPolicy):
    """One small network that scores each legal move, for MaskablePPO on `observation="features"`.

    `policy_kwargs` may give its `width` and its number of hidden `layers`.
    """

    def __init__(self, *args: Any, width: int = 64, layers: int = 2, **kwargs: Any) -> None:
        super().__init__(_Moves, {"width": width, "layers": layers}, *args, **kwargs)
