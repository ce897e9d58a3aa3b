"""`train` with its defaults, for docs/baselines.md: python scripts/quick_features.py [MINUTES]

Each of three seeds has one thread, so leave it a core. Runs are kept in runs/features and go on from there.
"""

import sys
from pathlib import Path

from chain_reaction_agents import evaluate, train
from chain_reaction_agents.learning.run import CHECKPOINT_FILE
from chain_reaction_agents.reporting.tables import Table

MINUTES = float(sys.argv[1]) if sys.argv[1:] else 3

rows = []
for seed in range(3):
    folder = Path("runs", "features", str(seed))
    run = train("ladder", folder, resume=(folder / CHECKPOINT_FILE).exists(), minutes=MINUTES, seed=seed, threads=1)
    scores = [evaluate(run, f"minimax:heuristic={name}", 1000, empty_games=0).score for name in ("cell", "orb")]
    cost = f"{run.status.cpu_seconds / 60:.1f}", f"{run.status.steps / 1e6:.1f}"
    rows.append((seed, *cost, *(f"{score:.1%}" for score in scores)))
print(Table("", ("Seed", "Minutes of one core", "Million steps", "Cell", "Orb"), rows).markdown())
