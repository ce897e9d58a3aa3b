"""`train` with its defaults, for docs/baselines.md: python scripts/quick_features.py [MINUTES]

Each of three seeds has one thread, so leave it a core. Runs are kept in runs/features and go on from there.
"""

import sys
from pathlib import Path

from chain_reaction_agents import evaluate, train
from chain_reaction_agents.learning.run_folder import CHECKPOINT_FILE
from chain_reaction_agents.reporting.tables import Table

MINUTES = float(sys.argv[1]) if sys.argv[1:] else 3

rows = []
for seed in range(3):
    folder = Path("runs", "features", str(seed))
    run = train("ladder", folder, resume=(folder / CHECKPOINT_FILE).exists(), minutes=MINUTES, seed=seed, threads=1)
    matches = [evaluate(run, f"minimax:heuristic={name}", 1000, empty_games=1000) for name in ("cell", "orb")]
    scores = [f"{score:.1%}" for match in matches for score in (match.score, match.empty_score)]
    rows.append((seed, f"{run.status.cpu_seconds / 60:.1f}", f"{run.status.steps / 1e6:.1f}", *scores))
header = "Seed", "Minutes of one core", "Million steps", "Cell, book", "Cell, empty", "Orb, book", "Orb, empty"
print(Table("", header, rows).markdown())
