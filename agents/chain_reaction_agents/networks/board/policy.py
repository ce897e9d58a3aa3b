"""`BoardNetwork` for Stable-Baselines3, as a policy and as a features extractor."""

from typing import Any

import torch
from gymnasium import spaces
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import Tensor, nn

from chain_reaction_env.game.interface import LABEL, Interface
from chain_reaction_env.plumbing.checks import whole

from ..base import MAX_BLOCKS, MAX_CHANNELS
from ..sb3 import NetworkPolicy, Trunk, altered_observations_error, can_check_values
from .forward import PLANES
from .module import BoardNetwork

CHANNELS = 32
BLOCKS = 3


class _Board(Trunk):
    """A `BoardNetwork` that takes the observation "planes" or the observation "board", flattened or not."""

    def __init__(self, space: spaces.Space, channels: int, blocks: int) -> None:
        super().__init__()
        self.shape = space.shape or ()
        # The environment labels its observation space with the rules and the kind of observation.
        interface = Interface.from_label(getattr(space, LABEL, None))
        # `from_board` is True if the observations are boards, which must be turned into planes.
        self.from_board = bool(interface and interface.observation == "board" and self.shape == interface.shape)
        plane_count = interface.shape[0] if interface else PLANES  # with no label, assume a two-player game
        is_planes = len(self.shape) == 3 and self.shape[0] == plane_count
        if not self.from_board and not is_planes:
            raise altered_observations_error("the board's network, which sees planes or a board,", f"{space!r:.60}")
        if interface and self.from_board:
            # `masses` will be the last plane. It holds critical mass / 4, as in the environment's own planes.
            self.register_buffer("masses", torch.tensor(interface.rules.critical_mass / 4).float(), persistent=False)
            # Plane i, for i from 0 to 5, will mark the cells that hold `counts[i]`. The opponent's orbs are negative.
            self.register_buffer("counts", torch.tensor([1, 2, 3, -1, -2, -3])[:, None, None], persistent=False)
        channels = whole("channels", channels, 4, MAX_CHANNELS)
        blocks = whole("blocks", blocks, 1, MAX_BLOCKS)
        self.network = BoardNetwork(channels, blocks)

    def prepare_observations(self, observations: Tensor) -> Tensor:
        """Check the observations, and return them as planes."""
        observations = observations.reshape(-1, *self.shape)
        if can_check_values(observations):
            # The environment gives whole numbers in a small range. Any other value shows that a wrapper rescaled them.
            orbs = observations if self.from_board else observations[:, :-1]  # the last plane holds no orbs
            low, high = (-3, 3) if self.from_board else (0, 1)
            if not torch.equal(orbs, orbs.round().clamp(low, high)):
                raise altered_observations_error("the board's network", "normalised or rescaled ones")
        if not self.from_board:
            return observations
        masses = self.get_buffer("masses").expand_as(observations)
        orb_planes = observations[:, None] == self.get_buffer("counts")  # (batch, 6, rows, cols)
        return torch.cat([orb_planes, masses[:, None]], dim=1)


class BoardPolicy(NetworkPolicy):
    """A policy for MaskablePPO on planes or boards: the project's convolutional network, which fits any board.

    Pass its size in the model's `policy_kwargs`.

    Args:
        observation_space: Given by Stable-Baselines3.
        action_space: Given by Stable-Baselines3.
        lr_schedule: Given by Stable-Baselines3.
        channels: The network's width.
        blocks: The network's depth.
        **kwargs: The other arguments of a Stable-Baselines3 policy, such as `optimizer_class`.

    Example:
        >>> from sb3_contrib import MaskablePPO
        >>> from chain_reaction_env.sb3 import ChainReactionVecEnv
        >>> model = MaskablePPO(BoardPolicy, ChainReactionVecEnv(), policy_kwargs={"blocks": 6})
    """

    def __init__(
        self,
        observation_space: spaces.Space,
        action_space: spaces.Space,
        lr_schedule: Any,
        *,
        channels: int = CHANNELS,
        blocks: int = BLOCKS,
        **kwargs: Any,
    ) -> None:
        size = {"channels": channels, "blocks": blocks}
        super().__init__(_Board, size, observation_space, action_space, lr_schedule, **kwargs)


class BoardExtractor(BaseFeaturesExtractor):
    """The project's convolutional network as the `features_extractor_class` of any algorithm.

    Args:
        observation_space: Given by Stable-Baselines3.
        channels: The network's width.
        blocks: The network's depth.
        features_a_cell: How many features the extractor gives for each cell.

    Example:
        >>> from stable_baselines3 import A2C
        >>> from chain_reaction_env.sb3 import ChainReactionVecEnv
        >>> model = A2C("CnnPolicy", ChainReactionVecEnv(), policy_kwargs={"features_extractor_class": BoardExtractor})
    """

    def __init__(
        self, observation_space: spaces.Space, channels: int = CHANNELS, blocks: int = BLOCKS, features_a_cell: int = 4
    ) -> None:
        board = _Board(observation_space, channels, blocks)
        cells = board.shape[-2] * board.shape[-1]
        feature_count = cells * whole("features_a_cell", features_a_cell, 1, MAX_CHANNELS)
        super().__init__(observation_space, feature_count)
        self.board = board
        self.narrow = nn.Linear(channels, features_a_cell)

    def forward(self, observations: Tensor) -> Tensor:
        planes = self.board.prepare_observations(observations)
        return self.narrow(self.board.network.features(planes)).flatten(1)
