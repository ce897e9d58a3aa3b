"""Train a network of your own: python my_network.py [UPDATES]. Then: chain-reaction evaluate my_network.py"""

import sys
from pathlib import Path

import gymnasium as gym
import torch
from torch import nn

from chain_reaction_agents import evaluate

WEIGHTS = Path(__file__).with_suffix(".pt")
network = nn.Sequential(nn.Conv2d(7, 32, 3, padding=1), nn.ReLU(), nn.Conv2d(32, 1, 3, padding=1), nn.Flatten())


def agent() -> nn.Module:  # what this file stands for in a command
    network.load_state_dict(torch.load(WEIGHTS, weights_only=True))
    return network


if __name__ == "__main__":
    optimiser = torch.optim.Adam(network.parameters(), 0.003)
    envs = gym.make_vec("ChainReaction-5x5", 128, autoreset_mode="SameStep", start="mixed", shaping="orbs")
    observations, info = envs.reset(seed=0)
    for _ in range(int(sys.argv[1]) if sys.argv[1:] else 300):  # REINFORCE, on eight steps of each game
        loss = 0
        credit = torch.zeros(128)
        for _ in range(8):
            logits = network(torch.tensor(observations)).masked_fill(torch.tensor(info["action_mask"] == 0), -1e9)
            policy = torch.distributions.Categorical(logits=logits)
            actions = policy.sample()
            observations, rewards, terminated, truncated, info = envs.step(actions.numpy())
            credit = 0.7 * credit + policy.log_prob(actions)  # a reward counts for the moves that led to it
            loss -= (credit * torch.tensor(rewards - rewards.mean())).mean()
            credit = credit * torch.tensor(~(terminated | truncated))
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    torch.save(network.state_dict(), WEIGHTS)
    print(evaluate(network, "random"), evaluate(network), sep="\n\n")
