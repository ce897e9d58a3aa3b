"""Compare the methods of self-play in equal time, and print the table that is in docs/self-play.md.

    python scripts/measure/compare_self_play.py [SECONDS]

Each method trains three seeds on one core. The two callbacks train the model of the README's example. That model's
learning rate normally falls as it uses up its steps, and here it falls as it uses up its time.
"""

import re
import sys
import tempfile
import time
from pathlib import Path

from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback

from chain_reaction_agents import compare, train
from chain_reaction_agents.sb3 import BothSidesCallback, SelfPlayCallback

SECONDS = float(sys.argv[1]) if sys.argv[1:] else 20
SEEDS = range(3)
README = (Path(__file__).parents[2] / "README.md").read_text(encoding="utf-8")
# The README's example, up to the line that starts training
LEARNER = re.search(r"```python\n(.*?)model\.learn", README, re.DOTALL)[1]


class TimeBudget(BaseCallback):
    """Stops training after `seconds`, and makes the learning-rate schedule follow the time instead of the steps."""

    def __init__(self, seconds: float) -> None:
        super().__init__()
        self.seconds = seconds

    def _on_training_start(self) -> None:
        self.started = time.process_time()
        schedule = self.model.lr_schedule
        self.model.lr_schedule = lambda _: schedule(self.share_left())

    def share_left(self) -> float:
        return max(0, 1 - (time.process_time() - self.started) / self.seconds)

    def _on_step(self) -> bool:
        return self.share_left() > 0


def train_with_callback(callback: BaseCallback, seed: int, seconds: float = SECONDS) -> BaseAlgorithm:
    variables = {}
    exec(LEARNER.replace("seed=0", f"seed={seed}"), variables)
    return variables["model"].learn(10**9, callback=[callback, TimeBudget(seconds)])


train_with_callback(SelfPlayCallback(), seed=0, seconds=1)  # compile before anything is timed
with tempfile.TemporaryDirectory() as folder:
    groups = {
        "`BothSidesCallback`": [train_with_callback(BothSidesCallback(), seed) for seed in SEEDS],
        "`SelfPlayCallback`": [train_with_callback(SelfPlayCallback(), seed) for seed in SEEDS],
    }
    for algo in "ladder", "value":
        groups[f'`train("{algo}")`'] = [
            train(algo, f"{folder}/{algo}-{seed}", minutes=SECONDS / 60, seed=seed, threads=1) for seed in SEEDS
        ]
    scores, *_ = compare(groups, games=1000, empty_games=1000).tables()
print(scores.markdown())
