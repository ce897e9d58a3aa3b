"""Masked PPO in plain PyTorch on `gym.make_vec`: python scripts/ppo_single_file.py [UPDATES]"""

import sys

import gymnasium as gym
import numpy as np
import torch
from torch import nn
from torch.distributions import Categorical

from chain_reaction_agents import evaluate

UPDATES = int(sys.argv[1]) if sys.argv[1:] else 100
GAMES = 256  # games that are played side by side
STEPS = 16  # steps of each game for one update
MINIBATCH = 256
EPOCHS = 2
GAMMA = 0.99
LAMBDA = 0.8  # lambda of generalised advantage estimation (GAE)
CLIP = 0.2  # PPO's clip range
ENTROPY = 0.01  # the weight of the entropy bonus
RATE = 2e-3  # the learning rate


class Network(nn.Module):
    def __init__(self, channels: int = 24) -> None:
        super().__init__()
        self.trunk = nn.Sequential()
        for inputs in 7, channels, channels:  # the first convolution reads the observation's 7 planes
            self.trunk.append(nn.Conv2d(inputs, channels, 3, padding=1))
            self.trunk.append(nn.ReLU())
        self.logits = nn.Conv2d(channels, 1, 1)
        self.value = nn.Linear(channels, 1)

    def forward(self, observations: torch.Tensor, masks: torch.Tensor) -> tuple[Categorical, torch.Tensor]:
        """Return the policy over the legal moves, and each position's value."""
        features = self.trunk(observations)
        logits = self.logits(features).flatten(1).masked_fill(masks == 0, -1e9)
        return Categorical(logits=logits), self.value(features.mean((2, 3)))[:, 0]


torch.manual_seed(0)
device = "cuda" if torch.cuda.is_available() else "cpu"
network = Network().to(device)
optimiser = torch.optim.Adam(network.parameters(), RATE)


def tensors(*arrays: np.ndarray) -> list[torch.Tensor]:
    return [torch.as_tensor(array, dtype=torch.float32, device=device) for array in arrays]


# With "SameStep", the step that ends a game also returns the first observation of the next game. So no step is spent on
# a reset, and every step is a real move.
envs = gym.make_vec("chain_reaction_env:ChainReaction-5x5", GAMES, opponent="random", autoreset_mode="SameStep")
observation, info = envs.reset(seed=0)

for update in range(UPDATES):
    rollout = []
    with torch.no_grad():
        for _ in range(STEPS):
            seen = tensors(observation, info["action_mask"])
            policy, value = network(*seen)
            action = policy.sample()
            observation, reward, terminated, truncated, info = envs.step(action.cpu().numpy())
            # A truncated game counts as half a win, which is a reward of 0. So a return ends there too, with no
            # bootstrapping.
            rollout.append((*seen, action, policy.log_prob(action), value, *tensors(reward, terminated | truncated)))
        observations, masks, actions, log_probs, values, rewards, dones = map(torch.stack, zip(*rollout, strict=True))

        # Work out the advantages by GAE, from the last step backwards.
        advantages = torch.zeros_like(rewards)
        advantage = 0
        _, next_value = network(*tensors(observation, info["action_mask"]))
        for t in reversed(range(STEPS)):
            future = GAMMA * (1 - dones[t]) * (next_value + LAMBDA * advantage)
            advantage = rewards[t] + future - values[t]
            advantages[t] = advantage
            next_value = values[t]

    returns = advantages + values
    data = [column.flatten(0, 1) for column in (observations, masks, actions, log_probs, advantages, returns)]
    for _ in range(EPOCHS):
        for batch in torch.randperm(GAMES * STEPS).split(MINIBATCH):
            planes, mask, action, old_log_prob, advantage, target = (column[batch] for column in data)
            policy, value = network(planes, mask)
            ratio = (policy.log_prob(action) - old_log_prob).exp()
            advantage = (advantage - advantage.mean()) / (advantage.std() + 1e-8)
            gain = torch.min(ratio * advantage, ratio.clamp(1 - CLIP, 1 + CLIP) * advantage)
            loss = (0.5 * (value - target) ** 2 - gain - ENTROPY * policy.entropy()).mean()
            optimiser.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(network.parameters(), 0.5)
            optimiser.step()
    print(f"update {update}: won {(rewards > 0).sum():.0f} of {dones.sum():.0f} games")


@torch.no_grad()
def choose_move(observation: np.ndarray, mask: np.ndarray) -> int:
    policy, _ = network(*tensors(observation[None], mask[None]))  # a batch of one position
    return int(policy.logits.argmax())


print(evaluate(choose_move, "random", games=100))
