"""Trains what people try first, for the scoreboard: python scripts/measure/stock_learners.py [NAME]...

Each learner has Stable-Baselines3's default settings, and the environment's too: one game at a time, from the empty
board, against `random`. Finished runs are kept in runs/stock, and are not trained again.
"""

import sys
from pathlib import Path

import gymnasium as gym
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3 import DQN, PPO

from chain_reaction_agents.sb3 import MatchCallback, MovePolicy

STEPS = 500_000
SEEDS = range(3)
# By name: the algorithm, the policy and the observation
LEARNERS = {
    "PPO": (PPO, "MlpPolicy", "planes"),
    "MaskablePPO": (MaskablePPO, "MlpPolicy", "planes"),
    "DQN": (DQN, "MlpPolicy", "planes"),
    "MaskablePPO-MovePolicy": (MaskablePPO, MovePolicy, "features-v2"),
}


def train_model(name: str, seed: int) -> Path:
    """The saved model, with its learning curve beside it."""
    folder = Path("runs", "stock", f"{name}-{seed}")
    saved = folder / "model.zip"
    if not saved.exists():
        # None of these changes what is learned. Together they nearly halve the time of so small a network.
        torch.set_num_threads(1)
        torch.backends.mkldnn.enabled = False
        torch.distributions.Distribution.set_default_validate_args(False)
        algorithm, policy, observation = LEARNERS[name]
        env = gym.make("chain_reaction_env:ChainReaction-5x5", observation=observation)
        model = algorithm(policy, env, seed=seed)
        model.learn(STEPS, callback=MatchCallback(every=STEPS // 10, out=folder, label=name, overwrite=True))
        model.save(saved)
    return saved


if __name__ == "__main__":
    for name in sys.argv[1:] or LEARNERS:
        for seed in SEEDS:
            print(train_model(name, seed), flush=True)
