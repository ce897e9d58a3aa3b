"""The code that the networks' policies for Stable-Baselines3 (SB3) have in common."""

from typing import Any

import torch
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from torch import Tensor, nn

from chain_reaction_env import Positions

_MASKED = -1e8  # the logit of an illegal move, as in sb3-contrib


def altered_observations_error(name: str, instead: object) -> ValueError:
    """The error for observations that are not the environment's own, such as those that a wrapper has changed.

    `name` says which network is complaining, and `instead` describes what it was given.
    """
    return ValueError(
        f"{name} takes the environment's own observations, and not {instead}: leave out the wrappers that change "
        "them, and give VecNormalize norm_obs=False"
    )


def can_check_values(observations: Tensor) -> bool:
    """Whether the observations' values can be checked.

    They cannot be checked while PyTorch is exporting or compiling the model, because they are then only placeholders.
    Nor are they checked if gradients are being taken with respect to them.
    """
    return not (torch.compiler.is_compiling() or torch.jit.is_tracing() or observations.requires_grad)


class Trunk(nn.Module):
    """The module that takes the place of SB3's two MLPs, the actor's and the critic's.

    SB3 passes it the flattened observations, which SB3 calls `features`. `prepare_observations()` converts them, and
    `network` computes logits and values from the result.
    """

    network: Any

    def prepare_observations(self, observations: Tensor) -> Tensor:
        raise NotImplementedError

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        logits, values = self.network(self.prepare_observations(features))
        # SB3 passes these to NumPy, so make them float32 even if the network computes in another precision.
        return logits.float(), values[:, None].float()

    def forward_actor(self, features: Tensor) -> Tensor:
        return self(features)[0]

    def forward_critic(self, features: Tensor) -> Tensor:
        return self(features)[1]


def log_chances(logits: Tensor, masks: Any) -> Tensor:
    """The log-probabilities of the policy's moves, with the shape (n, cells).

    SB3's own distribution class is not used, because its checks and calculations take a tenth of the training time.
    """
    if masks is not None:
        legal = torch.as_tensor(masks, dtype=torch.bool, device=logits.device)
        logits = logits.where(legal.reshape(logits.shape), _MASKED)
    return logits.log_softmax(1)


def choose_moves(log_probabilities: Tensor, deterministic: bool) -> Tensor:
    """Choose a move for each position from the moves' log-probabilities. The result has the shape (n, 1).

    The move is the likeliest one if `deterministic` is true, and is otherwise drawn at random.
    """
    if deterministic:
        return log_probabilities.argmax(1, keepdim=True)
    return torch.multinomial(log_probabilities.exp(), 1)


class NetworkPolicy(MaskableActorCriticPolicy):
    """A policy whose logits and values both come from one `Trunk`, made as `trunk(observation_space, **size)`."""

    def __init__(self, trunk: type[Trunk], size: dict[str, int], *args: Any, **kwargs: Any) -> None:
        if "use_sde" in kwargs:  # only the algorithms without action masks pass this argument
            raise ValueError(f"{type(self).__name__} needs MaskablePPO: from sb3_contrib import MaskablePPO")
        self.trunk = trunk
        self.size = size
        super().__init__(*args, **kwargs)

    def _build(self, lr_schedule: Any) -> None:
        trunk_class = self.trunk
        self.mlp_extractor = trunk_class(self.observation_space, **self.size)  # type: ignore[assignment]
        # The trunk already gives logits and values, so SB3's two output layers have nothing to do.
        self.action_net = self.value_net = nn.Identity()  # type: ignore[assignment]
        # `lr_schedule` takes the fraction of training that remains, so 1 gives the initial rate.
        self.optimizer = self.optimizer_class(self.parameters(), lr=lr_schedule(1), **self.optimizer_kwargs)  # type: ignore[call-arg]

    def forward(self, obs: Any, deterministic: bool = False, action_masks: Any = None) -> tuple[Tensor, Tensor, Tensor]:
        """Return the chosen moves, the positions' values, and the log-probabilities of those moves."""
        logits, values = self.mlp_extractor(self.extract_features(obs))
        log_probabilities = log_chances(logits, action_masks)
        moves = choose_moves(log_probabilities, deterministic)
        return moves[:, 0], values, log_probabilities.gather(1, moves)[:, 0]

    def logits_for(self, positions: Positions) -> Tensor:
        """The moves' logits, (n, cells). This works on any board, since no weight belongs to a particular cell."""
        network: Any = self.mlp_extractor.network
        observations = torch.from_numpy(positions.observations(network.observation)).to(self.device)
        logits, _ = network(observations)
        return logits

    def _get_constructor_parameters(self) -> dict[str, Any]:
        return super()._get_constructor_parameters() | self.size
