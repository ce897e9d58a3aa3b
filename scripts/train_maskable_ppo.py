"""sb3-contrib's standard MaskablePPO, on a plain `gym.make`: python scripts/train_maskable_ppo.py [STEPS]"""

import sys

import gymnasium as gym
from sb3_contrib import MaskablePPO

from chain_reaction_agents import evaluate

env = gym.make("chain_reaction_env:ChainReaction-5x5", opponent="random")
model = MaskablePPO("MlpPolicy", env, gae_lambda=0.8, seed=0, verbose=1)
model.learn(int(sys.argv[1]) if sys.argv[1:] else 100_000)
print(evaluate(model, "random"))
