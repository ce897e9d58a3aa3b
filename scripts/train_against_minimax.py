"""The README's learner, trained against minimax: python scripts/train_against_minimax.py [STEPS]"""

import sys

import torch
from sb3_contrib import MaskablePPO

from chain_reaction_agents import evaluate
from chain_reaction_agents.sb3 import MovePolicy, Muon
from chain_reaction_env.sb3 import ChainReactionVecEnv

torch.set_num_threads(1)  # so small a network gains nothing from more
envs = ChainReactionVecEnv("ChainReaction-5x5", 256, observation="features-v2", start="mixed", opponent="minimax")
model = MaskablePPO(
    MovePolicy,
    envs,
    learning_rate=lambda left: 0.01 * left,  # `left` is the share of the training that remains
    n_steps=8,
    batch_size=256,
    n_epochs=1,
    gae_lambda=0.5,
    clip_range=0.3,
    ent_coef=0.1,
    vf_coef=100,
    policy_kwargs={"optimizer_class": Muon},
    seed=0,
)
model.learn(int(sys.argv[1]) if sys.argv[1:] else 320_000)
print(evaluate(model))
