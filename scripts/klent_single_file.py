"""KLENT in one file, on nothing but `gym.make_vec`: python scripts/klent_single_file.py [UPDATES]

Ota, Osa, Omura and Harada, "Resource-Efficient Model-Free Reinforcement Learning for Board Games", 2026.
One network plays both sides, with no search: it steps its policy towards its own action values.
"""

import sys

import gymnasium as gym
import numpy as np
import torch
from torch import nn
from torch.nn import functional

from chain_reaction_agents import evaluate

UPDATES = int(sys.argv[1]) if sys.argv[1:] else 150
GAMES = 512
PLIES = 16
BATCH = 128
RATE = 3e-3
ENTROPY = 0.03
DIVERGENCE = 0.1
TRACE = 0.3
VALUE_WEIGHT = 10


class Network(nn.Module):
    def __init__(self, channels: int = 32, blocks: int = 3) -> None:
        super().__init__()
        self.stem = nn.Conv2d(7, channels, 3, padding=1)
        self.heads = nn.Conv2d(channels, 3, 1)
        self.blocks = nn.ModuleList(nn.Conv2d(channels, channels, 3, padding=1) for _ in range(blocks))

    def forward(self, observations: torch.Tensor, masks: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Each cell's logit, and its action value in -1..1."""
        features = self.stem(observations)
        for block in self.blocks:
            features = features + block(features.relu())
        logits, advantages, values = self.heads(features.relu()).flatten(2).unbind(1)
        return logits.masked_fill(masks == 0, -1e9), (values.mean(1, keepdim=True) + advantages).tanh()


def tensors(*arrays: np.ndarray) -> list[torch.Tensor]:
    return [torch.as_tensor(array, dtype=torch.float32, device=device) for array in arrays]


@torch.no_grad()
def improved(observations: torch.Tensor, masks: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """The better policy, and the position's value under it."""
    logits, worth = network(observations, masks)
    policy = ((worth + DIVERGENCE * logits) / (ENTROPY + DIVERGENCE)).softmax(1)
    return policy, (policy * worth).sum(1)


torch.manual_seed(0)
device = "cuda" if torch.cuda.is_available() else "cpu"
network = Network().to(device)
optimiser = torch.optim.Adam(network.parameters(), RATE)
# With no opponent a step is one ply: the reward is the mover's, and the observation the next mover's.
envs = gym.make_vec(
    "chain_reaction_env:ChainReaction-5x5", GAMES, opponent=None, start="balanced", autoreset_mode="SameStep"
)
observation, info = envs.reset(seed=0)

for update in range(UPDATES):
    plies = []
    for _ in range(PLIES):
        seen = tensors(observation, info["action_mask"])
        policy, value = improved(*seen)
        action = policy.multinomial(1)
        observation, reward, terminated, truncated, info = envs.step(action[:, 0].cpu().numpy())
        plies.append((*seen, policy, action, value, *tensors(reward, terminated | truncated)))
    observations, masks, policies, actions, values, rewards, dones = map(torch.stack, zip(*plies, strict=True))

    returns = torch.zeros_like(rewards)
    later = improved(*tensors(observation, info["action_mask"]))[1]
    for t in reversed(range(PLIES)):
        returns[t] = rewards[t] - (1 - dones[t]) * later
        later = (1 - TRACE) * values[t] + TRACE * returns[t]

    data = [column.flatten(0, 1) for column in (observations, masks, policies, actions, returns)]
    optimiser.param_groups[0]["lr"] = RATE * (1 - update / UPDATES)
    for batch in torch.randperm(GAMES * PLIES).split(BATCH):
        *seen, policy, action, target = (column[batch] for column in data)
        logits, worth = network(*seen)
        loss = (
            functional.cross_entropy(logits, policy)
            + VALUE_WEIGHT * (worth.gather(1, action)[:, 0] - target).square().mean()
        )
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    print(f"update {update}: loss {loss.item():.2f}")


@torch.no_grad()
def trained(observation: np.ndarray, mask: np.ndarray) -> int:
    return int(network(*tensors(observation[None], mask[None]))[0].argmax())


print(evaluate(trained, "minimax:depth=1", games=2 * UPDATES, empty_games=0))
