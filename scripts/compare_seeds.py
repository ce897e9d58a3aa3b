"""The plot and table of short runs in docs/baselines.md: python scripts/compare_seeds.py [ALGORITHM]...

Each run has one thread and a budget in minutes, so leave it a core. Runs are kept in runs/seeds and go on from there.
Given algorithms, it trains those and measures nothing.
"""

import sys
from pathlib import Path

from chain_reaction_agents import evaluate, plot_runs, train
from chain_reaction_agents.learning.run import Run
from chain_reaction_agents.learning.run_folder import CHECKPOINT_FILE
from chain_reaction_agents.reporting.tables import Table

# A run ends with the update that passes its budget, so alphazero's is just under five minutes.
MINUTES = {"alphazero": 4.9, "value": 1, "policy": 1, "klent": 1, "ppo": 1, "ladder": 1}
SEEDS = range(3)
PICTURE = Path(__file__).parents[1] / "docs" / "images" / "seeds.png"


def trained(algo: str, seed: int) -> Run:
    folder = Path("runs", "seeds", f"{algo}-{seed}")
    begun = (folder / CHECKPOINT_FILE).exists()
    planes = {"observation": "planes"} if algo == "ladder" else {}  # quick_features.py has its default
    return train(algo, folder, resume=begun, progress=True, minutes=MINUTES[algo], seed=seed, threads=1, **planes)


def row(algo: str, runs: list[Run]) -> tuple[str, ...]:
    scores = (evaluate(run, "minimax:heuristic=orb", 1000, empty_games=0).score for run in runs)
    minutes, steps = max(run.status.cpu_seconds for run in runs) / 60, min(run.status.steps for run in runs)
    return f"`{algo}`", f"{minutes:.1f}", f"{steps / 1e6:.2f}", *(f"{score:.1%}" for score in scores)


runs = {algo: [trained(algo, seed) for seed in SEEDS] for algo in sys.argv[1:] or MINUTES}
if not sys.argv[1:]:
    PICTURE.unlink(missing_ok=True)
    plot_runs([run for seeds in runs.values() for run in seeds], PICTURE, by="minutes")
    header = "Algorithm", "Minutes of one core", "Million steps", *(f"Seed {seed}" for seed in SEEDS)
    print(Table("", header, [row(*item) for item in runs.items()]).markdown())
