"""Whether stopping a run harms it, for docs/baselines.md: python scripts/measure/compare_resuming.py [ALGORITHM]...

Five seeds run unbroken, and five are stopped and resumed at each quarter of their steps.
"""

import statistics
import sys
import tempfile

from chain_reaction_agents import evaluate, train
from chain_reaction_agents.reporting.tables import Table

# The steps, how the agent then plays, and an opponent that is a close match for it
RUNS = {"ladder": (327_680, "", "minimax"), "alphazero": (98_304, ":simulations=16", "minimax:depth=3")}


def score(algo: str, seed: int, stops: bool) -> float:
    steps, how, opponent = RUNS[algo]
    with tempfile.TemporaryDirectory() as folder:
        every = steps // 4 if stops else steps
        run = train(algo, folder, steps=steps, seed=seed, threads=1, eval_every=every, callback=lambda point: False)
        while not run.finished:
            run = train(out=folder, resume=True, callback=lambda point: False)
        return evaluate(f"{run}{how}", opponent, 600, part="validation", empty_games=0, threads=1).score


rows = []
for algo in sys.argv[1:] or RUNS:
    both = [[100 * score(algo, seed, stops) for seed in range(5)] for stops in (False, True)]
    means = (f"{statistics.mean(each):.1f}% ({min(each):.0f}% to {max(each):.0f}%)" for each in both)
    rows.append((f"`{algo}`", f"{RUNS[algo][0]:,}", f"`{RUNS[algo][2]}`", *means))
print(Table("", ("Algorithm", "Steps", "Opponent", "Unbroken", "Stopped three times"), rows).markdown())
