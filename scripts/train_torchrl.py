"""Masked PPO with TorchRL: python scripts/train_torchrl.py [STEPS]"""

import sys

import gymnasium as gym
import numpy as np
import torch
from tensordict.nn import TensorDictModule
from torch import nn
from torchrl.collectors import Collector
from torchrl.envs import GymWrapper, SerialEnv
from torchrl.modules import MaskedCategorical, ProbabilisticActor, ValueOperator
from torchrl.objectives import ClipPPOLoss
from torchrl.objectives.value import GAE

from chain_reaction_agents import evaluate
from chain_reaction_env.wrappers import MaskInObservation

STEPS = int(sys.argv[1]) if sys.argv[1:] else 30_000
ROLLOUT_STEPS = 1024
GAMMA = 0.9


class Network(nn.Module):
    """Gives a number for each cell. The actor uses these as logits, and the critic takes their mean as the value."""

    def __init__(self, is_critic: bool) -> None:
        super().__init__()
        layers = [nn.Conv2d(7, 24, 3, padding=1), nn.ReLU(), nn.Conv2d(24, 24, 3, padding=1), nn.ReLU()]
        self.layers = nn.Sequential(*layers, nn.Conv2d(24, 1, 1))
        self.is_critic = is_critic

    def forward(self, planes: torch.Tensor) -> torch.Tensor:
        # TorchRL's batches may have any number of leading axes, so merge those for the convolutions and restore them.
        cells = self.layers(planes.reshape(-1, *planes.shape[-3:])).view(*planes.shape[:-3], -1)
        return cells.mean(-1, keepdim=True) if self.is_critic else cells


def make() -> GymWrapper:
    # Shaping adds small rewards for gaining a lead in orbs. Its discount must be the learner's.
    shaping = {"shaping": "orbs", "shaping_scale": 5, "shaping_discount": GAMMA}
    game = gym.make("ChainReaction-5x5", opponent="random", illegal_move="raise", **shaping)
    return GymWrapper(MaskInObservation(game), categorical_action_encoding=True)


torch.manual_seed(0)
env = SerialEnv(16, make)
env.set_seed(0)

network = Network(is_critic=False)
actor = ProbabilisticActor(
    TensorDictModule(network, ["observation"], ["logits"]),
    in_keys={"logits": "logits", "mask": "action_mask"},
    distribution_class=MaskedCategorical,
    return_log_prob=True,
)
critic = ValueOperator(Network(is_critic=True), ["observation"])
add_advantages = GAE(gamma=GAMMA, lmbda=0.6, value_network=critic)
loss = ClipPPOLoss(actor, critic, normalize_advantage=True)
optimiser = torch.optim.Adam(loss.parameters(), 2e-3)

rollout_count = STEPS // ROLLOUT_STEPS
for rollout in Collector(env, actor, frames_per_batch=ROLLOUT_STEPS, total_frames=rollout_count * ROLLOUT_STEPS):
    with torch.no_grad():
        steps = add_advantages(rollout).reshape(-1)
    # Each step is learned from twice, in a random order.
    for batch in torch.randperm(2 * len(steps)).remainder(len(steps)).split(256):
        losses = loss(steps[batch])
        optimiser.zero_grad()
        (losses["loss_objective"] + losses["loss_critic"] + losses["loss_entropy"]).backward()
        optimiser.step()


@torch.no_grad()
def choose_move(observation: np.ndarray, mask: np.ndarray) -> int:
    return int(np.where(mask, network(torch.from_numpy(observation)), -np.inf).argmax())


print(evaluate(choose_move, "random", games=200))
