"""KLENT in one file, on nothing but `gym.make_vec`: python scripts/klent_single_file.py [UPDATES]

Ota, Osa, Omura and Harada, "Resource-Efficient Model-Free Reinforcement Learning for Board Games", 2026.
One network plays both sides, with no search. It learns each move's value, and shifts its policy in small steps towards
the moves with higher values. A ply is one player's move.
"""

import sys

import gymnasium as gym
import numpy as np
import torch
from torch import nn
from torch.nn import functional

from chain_reaction_agents import evaluate

UPDATES = int(sys.argv[1]) if sys.argv[1:] else 150
GAMES = 512  # games that are played side by side
PLIES = 16  # plies of each game for one update
BATCH = 128
RATE = 3e-3  # the first learning rate, which then falls towards 0
ENTROPY = 0.03  # the weight of a bonus for the improved policy's entropy
DIVERGENCE = 0.1  # the weight of a penalty for the improved policy's KL divergence from the network's policy
TRACE = 0.3  # lambda of TD(lambda): how far a value target looks ahead
VALUE_WEIGHT = 10  # the weight of the value loss, where the policy loss has 1


class Network(nn.Module):
    def __init__(self, channels: int = 32, blocks: int = 3) -> None:
        super().__init__()
        self.stem = nn.Conv2d(7, channels, 3, padding=1)  # the observation has 7 planes
        self.heads = nn.Conv2d(channels, 3, 1)  # for each cell: a logit, an advantage, and a part of the value
        self.blocks = nn.ModuleList(nn.Conv2d(channels, channels, 3, padding=1) for _ in range(blocks))

    def forward(self, observations: torch.Tensor, masks: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Return the logits and the action values, both (n, cells). The action values lie between -1 and 1."""
        features = self.stem(observations)
        for block in self.blocks:
            features = features + block(features.relu())
        logits, advantages, values = self.heads(features.relu()).flatten(2).unbind(1)
        # As in a duelling network, an action value is the position's value plus the move's advantage.
        return logits.masked_fill(masks == 0, -1e9), (values.mean(1, keepdim=True) + advantages).tanh()


def tensors(*arrays: np.ndarray) -> list[torch.Tensor]:
    return [torch.as_tensor(array, dtype=torch.float32, device=device) for array in arrays]


@torch.no_grad()
def improve_policy(observations: torch.Tensor, masks: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Return the improved policy, and each position's value under that policy.

    The improved policy maximises the expected action value, plus the entropy bonus, minus the divergence penalty.
    """
    logits, action_values = network(observations, masks)
    policy = ((action_values + DIVERGENCE * logits) / (ENTROPY + DIVERGENCE)).softmax(1)
    return policy, (policy * action_values).sum(1)


torch.manual_seed(0)
device = "cuda" if torch.cuda.is_available() else "cpu"
network = Network().to(device)
optimiser = torch.optim.Adam(network.parameters(), RATE)
# With no opponent, a step is one ply. Its reward is for the player who moved, and its observation is for the player who
# moves next.
envs = gym.make_vec(
    "chain_reaction_env:ChainReaction-5x5", GAMES, opponent=None, start="balanced", autoreset_mode="SameStep"
)
observation, info = envs.reset(seed=0)

for update in range(UPDATES):
    plies = []
    for _ in range(PLIES):
        seen = tensors(observation, info["action_mask"])
        policy, value = improve_policy(*seen)
        action = policy.multinomial(1)
        observation, reward, terminated, truncated, info = envs.step(action[:, 0].cpu().numpy())
        plies.append((*seen, policy, action, value, *tensors(reward, terminated | truncated)))
    observations, masks, policies, actions, values, rewards, dones = map(torch.stack, zip(*plies, strict=True))

    # Work out the TD(lambda) returns backwards. `next_value` is the value of the next position for the opponent, who
    # moves there, so it is subtracted.
    returns = torch.zeros_like(rewards)
    _, next_value = improve_policy(*tensors(observation, info["action_mask"]))
    for t in reversed(range(PLIES)):
        returns[t] = rewards[t] - (1 - dones[t]) * next_value
        next_value = (1 - TRACE) * values[t] + TRACE * returns[t]

    data = [column.flatten(0, 1) for column in (observations, masks, policies, actions, returns)]
    optimiser.param_groups[0]["lr"] = RATE * (1 - update / UPDATES)
    for batch in torch.randperm(GAMES * PLIES).split(BATCH):
        *seen, policy, action, target = (column[batch] for column in data)
        logits, action_values = network(*seen)
        policy_loss = functional.cross_entropy(logits, policy)
        played_values = action_values.gather(1, action)[:, 0]
        loss = policy_loss + VALUE_WEIGHT * (played_values - target).square().mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    print(f"update {update}: loss {loss.item():.2f}")


@torch.no_grad()
def choose_move(observation: np.ndarray, mask: np.ndarray) -> int:
    logits, _ = network(*tensors(observation[None], mask[None]))  # a batch of one position
    return int(logits.argmax())


print(evaluate(choose_move, "minimax:depth=1", games=2 * UPDATES, empty_games=0))
