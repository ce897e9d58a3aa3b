"""Train the Stable-Baselines3 learners that most people try first. scoreboard.py measures the results.

    python scripts/measure/stock_learners.py [NAME]...

Each learner uses Stable-Baselines3's default settings. The environment has its defaults too: one game at a time, from
the empty board, against `random`. Finished runs are saved in runs/stock, and are not trained again.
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
# For each learner: its algorithm, its policy and the observation that it gets
LEARNERS = {
    "PPO": (PPO, "MlpPolicy", "planes"),
    "MaskablePPO": (MaskablePPO, "MlpPolicy", "planes"),
    "DQN": (DQN, "MlpPolicy", "planes"),
    "MaskablePPO-MovePolicy": (MaskablePPO, MovePolicy, "features-v2"),
}


def train_model(name: str, seed: int) -> Path:
    """Train a model unless it is saved already, and return its file. Its learning curve is in the same folder."""
    folder = Path("runs", "stock", f"{name}-{seed}")
    saved = folder / "model.zip"
    if not saved.exists():
        # These three settings do not affect what is learned. With a network this small they nearly halve the time.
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
