"""Train a network of your own by REINFORCE: python my_network.py [UPDATES]

After training, this file is an agent for the commands: chain-reaction evaluate my_network.py
"""

import sys
from pathlib import Path

import gymnasium as gym
import torch
from torch import nn

from chain_reaction_agents import evaluate

WEIGHTS = Path(__file__).with_suffix(".pt")
GAMES = 128  # games that are played side by side
STEPS = 8  # steps of each game for one update
GAMMA = 0.7  # the discount factor
# The network turns the observation's 7 planes into one logit for each cell.
network = nn.Sequential(nn.Conv2d(7, 32, 3, padding=1), nn.ReLU(), nn.Conv2d(32, 1, 3, padding=1), nn.Flatten())


def agent() -> nn.Module:
    """Return the trained network. The `chain-reaction` commands call this when they are given this file."""
    network.load_state_dict(torch.load(WEIGHTS, weights_only=True))
    return network


if __name__ == "__main__":
    optimiser = torch.optim.Adam(network.parameters(), 0.003)
    envs = gym.make_vec("ChainReaction-5x5", GAMES, autoreset_mode="SameStep", start="mixed", shaping="orbs")
    observations, info = envs.reset(seed=0)
    updates = int(sys.argv[1]) if sys.argv[1:] else 300
    for _ in range(updates):
        loss = 0
        # For each game, `credit` adds up the log probabilities of the moves so far, with older moves counting less.
        # Multiplying it by a reward therefore reinforces the moves that led to that reward.
        credit = torch.zeros(GAMES)
        for _ in range(STEPS):
            illegal = torch.tensor(info["action_mask"] == 0)
            logits = network(torch.tensor(observations)).masked_fill(illegal, -1e9)
            policy = torch.distributions.Categorical(logits=logits)
            actions = policy.sample()
            observations, rewards, terminated, truncated, info = envs.step(actions.numpy())
            credit = GAMMA * credit + policy.log_prob(actions)
            loss -= (credit * torch.tensor(rewards - rewards.mean())).mean()  # the mean reward is the baseline
            credit = credit * torch.tensor(~(terminated | truncated))  # a new game starts with no credit
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    torch.save(network.state_dict(), WEIGHTS)
    print(evaluate(network, "random"), evaluate(network), sep="\n\n")
