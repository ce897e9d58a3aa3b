"""Does self-play help PPO on classic 9x6? A whole study: python scripts/study.py [STEPS]

It trains three seeds with self-play and three without. It then compares the two groups, and plots their curves.
"""

import sys

from chain_reaction_agents import compare, plot_runs, train

STEPS = int(sys.argv[1]) if sys.argv[1:] else 100_000
# For each group, the share of its training games in which the learner plays both sides.
SELF_PLAY = {"against minimax": 0, "against itself too": 0.75}


def train_one(share, seed):
    settings = {"rules": "classic-9x6", "steps": STEPS, "eval_every": STEPS // 2, "threads": 1}
    # The trainer called "ladder" is PPO against ever deeper minimax.
    return train("ladder", f"runs/study/{share}-{seed}", overwrite=True, self_play=share, seed=seed, **settings)


groups = {name: [train_one(share, seed) for seed in range(3)] for name, share in SELF_PLAY.items()}
table = compare(groups, "minimax:depth=3,heuristic=orb")
print(table)
table.save_csv("runs/study/table.csv", overwrite=True)
plot_runs([run for runs in groups.values() for run in runs], "runs/study/curves.png", overwrite=True)
