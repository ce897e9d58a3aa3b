"""What the networks share as policies for Stable-Baselines3."""

from typing import Any

import torch
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from torch import Tensor, nn

from chain_reaction_env import Positions

_MASKED = -1e8  # the logit of an illegal move, as in sb3-contrib


def not_the_environments(name: str, instead: object) -> ValueError:
    return ValueError(
        f"{name} takes the environment's own observations, and not {instead}: leave out the wrappers that change "
        "them, and give VecNormalize norm_obs=False"
    )


def can_look_at(observations: Tensor) -> bool:
    """Whether these are real numbers, and not the stand-ins of an export or of a search for gradients."""
    return not (torch.compiler.is_compiling() or torch.jit.is_tracing() or observations.requires_grad)


class Trunk(nn.Module):
    """Stands where SB3 expects its two MLPs. `network` gives logits and values for what `prepared` makes."""

    network: Any

    def prepared(self, observations: Tensor) -> Tensor:
        raise NotImplementedError

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        logits, values = self.network(self.prepared(features))
        return logits.float(), values[:, None].float()  # SB3 hands them to NumPy, whatever the precision

    def forward_actor(self, features: Tensor) -> Tensor:
        return self(features)[0]

    def forward_critic(self, features: Tensor) -> Tensor:
        return self(features)[1]


def log_chances(logits: Tensor, masks: Any) -> Tensor:
    """(n, cells), of the policy's moves. SB3's distribution takes a tenth of the training to check and give these."""
    if masks is not None:
        legal = torch.as_tensor(masks, dtype=torch.bool, device=logits.device)
        logits = logits.where(legal.reshape(logits.shape), _MASKED)
    return logits.log_softmax(1)


class NetworkPolicy(MaskableActorCriticPolicy):
    def __init__(self, trunk: type[Trunk], size: dict[str, int], *args: Any, **kwargs: Any) -> None:
        if "use_sde" in kwargs:  # which only the algorithms without masks pass
            raise ValueError(f"{type(self).__name__} needs MaskablePPO: from sb3_contrib import MaskablePPO")
        self.trunk = trunk
        self.size = size
        super().__init__(*args, **kwargs)

    def _build(self, lr_schedule: Any) -> None:
        self.mlp_extractor = self.trunk(self.observation_space, **self.size)  # type: ignore[assignment]
        self.action_net = self.value_net = nn.Identity()  # type: ignore[assignment]
        self.optimizer = self.optimizer_class(self.parameters(), lr=lr_schedule(1), **self.optimizer_kwargs)  # type: ignore[call-arg]

    def forward(self, obs: Any, deterministic: bool = False, action_masks: Any = None) -> tuple[Tensor, Tensor, Tensor]:
        """The moves, the positions' values, and the logarithms of the moves' chances."""
        logits, values = self.mlp_extractor(self.extract_features(obs))
        logarithms = log_chances(logits, action_masks)
        if deterministic:
            moves = logarithms.argmax(1, keepdim=True)
        else:
            moves = torch.multinomial(logarithms.exp(), 1)
        return moves[:, 0], values, logarithms.gather(1, moves)[:, 0]

    def logits_for(self, positions: Positions) -> Tensor:
        """(n, cells), on any board. Its network has no weight that belongs to one cell."""
        network: Any = self.mlp_extractor.network
        return network(torch.from_numpy(positions.observations(network.observation)).to(self.device))[0]

    def _get_constructor_parameters(self) -> dict[str, Any]:
        return super()._get_constructor_parameters() | self.size
