"""The table of docs/self-play.md: python scripts/measure/compare_self_play.py [SECONDS]

Each method trains three seeds, each for the same time on one core. The learner of Stable-Baselines3 is the README's,
with its learning rate falling by the clock.
"""

import re
import sys
import tempfile
import time
from pathlib import Path

from stable_baselines3.common.callbacks import BaseCallback

from chain_reaction_agents import compare, train
from chain_reaction_agents.sb3 import BothSidesCallback, SelfPlayCallback

SECONDS = float(sys.argv[1]) if sys.argv[1:] else 20
SEEDS = range(3)
README = (Path(__file__).parents[2] / "README.md").read_text(encoding="utf-8")
LEARNER = re.search(r"```python\n(.*?)model\.learn", README, re.DOTALL)[1]


class TimeBudget(BaseCallback):
    """Gives the model's schedule the share of the time that is left, and stops when none is."""

    def __init__(self, seconds: float) -> None:
        super().__init__()
        self.seconds = seconds

    def _on_training_start(self) -> None:
        self.started = time.process_time()
        by_share_left = self.model.lr_schedule
        self.model.lr_schedule = lambda _: by_share_left(self.share_left())

    def share_left(self) -> float:
        return max(0, 1 - (time.process_time() - self.started) / self.seconds)

    def _on_step(self) -> bool:
        return self.share_left() > 0


def by_callback(callback: BaseCallback, seed: int, seconds: float = SECONDS):
    names = {}
    exec(LEARNER.replace("seed=0", f"seed={seed}"), names)
    return names["model"].learn(10**9, callback=[callback, TimeBudget(seconds)])


by_callback(SelfPlayCallback(), seed=0, seconds=1)  # which compiles
with tempfile.TemporaryDirectory() as folder:
    groups = {
        "`BothSidesCallback`": [by_callback(BothSidesCallback(), seed) for seed in SEEDS],
        "`SelfPlayCallback`": [by_callback(SelfPlayCallback(), seed) for seed in SEEDS],
    }
    for algo in "ladder", "value":
        groups[f'`train("{algo}")`'] = [
            train(algo, f"{folder}/{algo}-{seed}", minutes=SECONDS / 60, seed=seed, threads=1) for seed in SEEDS
        ]
    scores, *_ = compare(groups, games=1000, empty_games=1000).tables()
print(scores.markdown())
