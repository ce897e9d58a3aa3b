"""Measure whether stopping and resuming a training run makes its agent weaker. docs/baselines.md has the results.

    python scripts/measure/compare_resuming.py [ALGORITHM]...

Five seeds train without a break. The same five seeds then train again, and are stopped and resumed after each quarter
of their steps.
"""

import statistics
import sys
import tempfile

from chain_reaction_agents import evaluate, train
from chain_reaction_agents.reporting.tables import Table

# For each algorithm: the steps to train, what to add to the agent's spec, and an opponent of about equal strength
RUNS = {"ladder": (327_680, "", "minimax"), "alphazero": (98_304, ":simulations=16", "minimax:depth=3")}


def stop_training(point: object) -> bool:
    """A callback that stops the run at every point of its learning curve."""
    return False


def train_and_score(algo: str, seed: int, interrupted: bool) -> float:
    steps, spec_parameters, opponent = RUNS[algo]
    with tempfile.TemporaryDirectory() as folder:
        every = steps // 4 if interrupted else steps
        run = train(algo, folder, steps=steps, seed=seed, threads=1, eval_every=every, callback=stop_training)
        while not run.finished:
            run = train(out=folder, resume=True, callback=stop_training)
        return evaluate(f"{run}{spec_parameters}", opponent, 600, part="validation", empty_games=0, threads=1).score


def mean_and_range(algo: str, interrupted: bool) -> str:
    scores = [train_and_score(algo, seed, interrupted) for seed in range(5)]
    return f"{statistics.mean(scores):.1%} ({min(scores):.0%} to {max(scores):.0%})"


rows = []
for algo in sys.argv[1:] or RUNS:
    steps, _, opponent = RUNS[algo]
    unbroken = mean_and_range(algo, interrupted=False)
    resumed = mean_and_range(algo, interrupted=True)
    rows.append((f"`{algo}`", f"{steps:,}", f"`{opponent}`", unbroken, resumed))
print(Table("", ("Algorithm", "Steps", "Opponent", "Unbroken", "Stopped three times"), rows).markdown())
