"""`BoardNetwork` in the two shapes that Stable-Baselines3 takes."""

from typing import Any

import torch
from gymnasium import spaces
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import Tensor, nn

from chain_reaction_env.game.interface import LABEL, Interface
from chain_reaction_env.plumbing.checks import whole

from ..kernels.forward import PLANES
from .board_network import BoardNetwork
from .limits import MAX_BLOCKS, MAX_CHANNELS

CHANNELS, BLOCKS = 32, 3


class _Board(nn.Module):
    """A `BoardNetwork` that takes either of the environments' observations, flattened or not."""

    def __init__(self, space: spaces.Space, channels: int, blocks: int) -> None:
        super().__init__()
        self.shape, label = space.shape or (), Interface.from_label(getattr(space, LABEL, None))
        self.from_board = bool(label and label.observation == "board" and self.shape == label.shape)
        if not self.from_board and (len(self.shape) != 3 or self.shape[0] != (label.shape[0] if label else PLANES)):
            raise ValueError(
                f"the board's network takes the environment's own observations, and not {space!r:.60}: "
                "leave out the wrappers that change them"
            )
        if label and self.from_board:
            self.register_buffer("masses", torch.tensor(label.rules.critical_mass / 4).float(), persistent=False)
            self.register_buffer("counts", torch.tensor([1, 2, 3, -1, -2, -3])[:, None, None], persistent=False)
        self.network = BoardNetwork(
            whole("channels", channels, 4, MAX_CHANNELS), whole("blocks", blocks, 1, MAX_BLOCKS)
        )

    def planes(self, observations: Tensor) -> Tensor:
        observations = observations.view(-1, *self.shape)
        if not self.from_board:
            return observations
        masses = self.get_buffer("masses").expand_as(observations)
        return torch.cat([observations[:, None] == self.get_buffer("counts"), masses[:, None]], dim=1)


class _Trunk(_Board):
    """Stands where SB3 expects its two MLPs."""

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        logits, values = self.network(self.planes(features))
        return logits, values[:, None]

    def forward_actor(self, features: Tensor) -> Tensor:
        return self(features)[0]

    def forward_critic(self, features: Tensor) -> Tensor:
        return self(features)[1]


class BoardPolicy(MaskableActorCriticPolicy):
    """The project's network as a policy for MaskablePPO. `policy_kwargs` may give its `channels` and `blocks`."""

    def __init__(self, *args: Any, channels: int = CHANNELS, blocks: int = BLOCKS, **kwargs: Any) -> None:
        self.size = {"channels": channels, "blocks": blocks}
        super().__init__(*args, **kwargs)

    def _build(self, lr_schedule: Any) -> None:
        self.mlp_extractor = _Trunk(self.observation_space, **self.size)  # type: ignore[assignment]
        self.action_net = self.value_net = nn.Identity()  # type: ignore[assignment]
        self.optimizer = self.optimizer_class(self.parameters(), lr=lr_schedule(1), **self.optimizer_kwargs)  # type: ignore[call-arg]

    def _get_constructor_parameters(self) -> dict[str, Any]:
        return super()._get_constructor_parameters() | self.size


class BoardExtractor(BaseFeaturesExtractor):
    """The project's network as any algorithm's `features_extractor_class`: (batch, cells x `features_a_cell`)."""

    def __init__(
        self, observation_space: spaces.Space, channels: int = CHANNELS, blocks: int = BLOCKS, features_a_cell: int = 4
    ) -> None:
        board = _Board(observation_space, channels, blocks)
        super().__init__(
            observation_space,
            board.shape[-2] * board.shape[-1] * whole("features_a_cell", features_a_cell, 1, MAX_CHANNELS),
        )
        self.board, self.narrow = board, nn.Linear(channels, features_a_cell)

    def forward(self, observations: Tensor) -> Tensor:
        return self.narrow(self.board.network.features(self.board.planes(observations))).flatten(1)
