"""Stable-Baselines3's standard DQN learns by playing both sides: python scripts/dqn_both_sides.py [STEPS]"""

import sys

import torch
from stable_baselines3 import DQN

from chain_reaction_agents import evaluate
from chain_reaction_agents.sb3 import BothSidesCallback
from chain_reaction_env.sb3 import ChainReactionVecEnv

torch.set_num_threads(1)  # so small a network gains nothing from more
# DQN takes no mask, so the environment replaces each illegal move with a random legal one.
envs = ChainReactionVecEnv("ChainReaction-5x5", 32, shaping="orbs", shaping_discount=0.97, illegal_move="random")
model = DQN("MlpPolicy", envs, learning_rate=0.001, gamma=0.97, batch_size=128, train_freq=1, seed=0)
model.learn(int(sys.argv[1]) if sys.argv[1:] else 800_000, callback=BothSidesCallback())
print(evaluate(model, "random"))
