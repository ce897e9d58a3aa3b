"""Compare the methods of self-play in equal time, and print the table that is in docs/self-play.md.

    python scripts/measure/compare_self_play.py [SECONDS]

Each method trains three seeds on one core. Two of the methods are Stable-Baselines3 callbacks, which train the model of
the README's example. In the README, the learning rate falls as the steps run out. Here it falls as the time runs out.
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
MODEL_SOURCE = re.search(r"```python\n(.*?)model\.learn", README, re.DOTALL)[1]


class TimeBudget(BaseCallback):
    """Stops training after `seconds`, and makes the learning-rate schedule follow the time instead of the steps."""

    def __init__(self, seconds: float) -> None:
        super().__init__()
        self.seconds = seconds
        self.started = 0.0  # the processor time at which training began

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
    exec(MODEL_SOURCE.replace("seed=0", f"seed={seed}"), variables)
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
