"""Masked DQN with Tianshou: python scripts/train_tianshou.py [STEPS]"""

import sys

import gymnasium as gym
import numpy as np
import torch
from tianshou.algorithm import DQN
from tianshou.algorithm.modelfree.dqn import DiscreteQLearningPolicy
from tianshou.algorithm.optim import AdamOptimizerFactory
from tianshou.data import Collector, VectorReplayBuffer
from tianshou.env import DummyVectorEnv
from tianshou.trainer import OffPolicyTrainerParams
from torch import nn

from chain_reaction_agents import evaluate
from chain_reaction_env.wrappers import MaskInObservation

STEPS = int(sys.argv[1]) if sys.argv[1:] else 40_000
GAMES = 32  # games that are played side by side
GAMMA = 0.8


class Network(nn.Module):
    """A duelling network: a move's action value is the position's value plus the move's advantage."""

    def __init__(self) -> None:
        super().__init__()
        layers = [nn.Conv2d(7, 24, 3, padding=1), nn.ReLU(), nn.Conv2d(24, 24, 3, padding=1), nn.ReLU()]
        self.layers = nn.Sequential(*layers, nn.Conv2d(24, 2, 1), nn.Flatten(2))

    def forward(self, planes: np.ndarray, state: None = None, info: object = None) -> tuple[torch.Tensor, None]:
        """Return the action values (n, cells). Tianshou also expects a recurrent state back, which is unused here."""
        advantages, values = self.layers(torch.as_tensor(planes)).unbind(1)
        return advantages + values.mean(1, keepdim=True), state


def make() -> gym.Env:
    # Shaping adds small rewards for gaining a lead in orbs. Its discount must be the learner's.
    shaping = {"shaping": "orbs", "shaping_scale": 5, "shaping_discount": GAMMA}
    env = gym.make("ChainReaction-5x5", opponent="random", illegal_move="raise", **shaping)
    return MaskInObservation(env, keys=("obs", "mask"))  # Tianshou finds a mask only under these keys


torch.manual_seed(0)
np.random.seed(0)
envs = DummyVectorEnv([make] * GAMES)
network = Network()
envs.seed(0)
policy = DiscreteQLearningPolicy(model=network, action_space=make().action_space, eps_training=0.1)
dqn = DQN(policy=policy, optim=AdamOptimizerFactory(lr=2e-3), gamma=GAMMA, target_update_freq=100)
dqn.run_training(
    OffPolicyTrainerParams(
        training_collector=Collector(dqn, envs, VectorReplayBuffer(50_000, GAMES), exploration_noise=True),
        max_epochs=1,
        epoch_num_steps=STEPS,
        collection_step_num_env_steps=8 * GAMES,
        update_step_num_gradient_steps_per_sample=1 / 32,
        batch_size=128,
        show_progress=False,
    )
)


@torch.no_grad()
def choose_move(observation: np.ndarray, mask: np.ndarray) -> int:
    action_values, _ = network(observation[None])  # a batch of one position
    return int(np.where(mask, action_values[0], -np.inf).argmax())


print(evaluate(choose_move, "random", games=200))
