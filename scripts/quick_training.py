"""The short training runs that the docs quote: python scripts/quick_training.py [SHARE OF THE TIME]

Run it on an idle machine, since the budgets are in minutes.
"""

import sys
import tempfile

from chain_reaction_agents import evaluate, train
from chain_reaction_agents.reporting.tables import Table

SHARE = float(sys.argv[1]) if sys.argv[1:] else 1
ORB = "minimax:heuristic=orb"
RUNS = [
    *(("value", "paper-5x5", 0.5, seed, ORB) for seed in range(3)),
    ("ladder", "classic-9x6-4p", 5, 0, "random"),
]

rows = []
for algo, rules, minutes, seed, opponent in RUNS:
    with tempfile.TemporaryDirectory() as folder:
        run = train(algo, f"{folder}/run", rules=rules, minutes=minutes * SHARE, seed=seed)
        match = evaluate(run.agent_path, opponent, max(2, round(1000 * SHARE)), empty_games=0)
    score = "{:.1%} ({:.1%} to {:.1%})".format(match.score, *match.interval)
    rows.append((f"`{algo}`", rules, f"{minutes:g}", seed, f"{run.status.steps:,}", f"`{opponent}`", score))
print(Table("", ("Algorithm", "Rules", "Minutes", "Seed", "Steps", "Opponent", "Score"), rows).markdown())
