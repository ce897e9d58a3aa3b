"""Measure what a minute or less of training achieves, and print the table that is in docs/baselines.md.

    python scripts/measure/short_runs.py [RULES]...

Each run uses the default settings and one thread. Its budget is in minutes, so keep one core free while it trains.
The runs are saved in runs/short, and the script resumes from there if you stop it.
"""

import sys
from pathlib import Path

from chain_reaction_agents import compare, train
from chain_reaction_agents.learning.run import Run
from chain_reaction_agents.reporting.tables import Table
from chain_reaction_env import IDS

# For each command, the algorithm that it runs and its budget in minutes
RUNS = {"train --minutes 1": ("ladder", 1), "selfplay --minutes 0.5": ("value", 0.5)}
SEEDS = range(3)


def train_one(command: str, rules: str, seed: int) -> Run:
    algo, minutes = RUNS[command]
    folder = Path("runs", "short", f"{algo}-{rules}-{seed}")
    return train(algo, folder, resume=folder.exists(), rules=rules, minutes=minutes, seed=seed, threads=1)


rows = []
for rules in sys.argv[1:] or map(str, IDS.values()):
    groups = {command: [train_one(command, rules, seed) for seed in SEEDS] for command in RUNS}
    table = compare(groups, "minimax:heuristic=orb", games=500)
    for command, runs in groups.items():
        steps = min(run.status.steps for run in runs)
        scores = table.scores[command], table.empty_scores[command]
        cells = ["{:.1%} ({:.1%} to {:.1%})".format(*score) for score in scores]
        rows.append((rules, f"`{command}`", f"{steps / 1e6:.1f}", *cells))
print(Table("", ("Rules", "Command", "Million steps", "From the book", "From the empty board"), rows).markdown())
