"""The README's example on one core, for docs/baselines.md: python scripts/measure/time_readme.py

It runs with three seeds. The seconds are the processor's, from the making of the environment to the end of learning.
"""

import re
import time
from pathlib import Path

import torch

from chain_reaction_agents import evaluate
from chain_reaction_agents.reporting.tables import Table

README = (Path(__file__).parents[2] / "README.md").read_text(encoding="utf-8")
EXAMPLE = re.search(r"```python\n(.*?)print\(evaluate", README, re.DOTALL)[1]

torch.set_num_threads(1)
exec(re.sub(r"learn\(\w+\)", "learn(1)", EXAMPLE), {})  # which imports and compiles
rows = []
for seed in range(3):
    names = {}
    started = time.process_time()
    exec(EXAMPLE.replace("seed=0", f"seed={seed}"), names)
    seconds = time.process_time() - started
    match = evaluate(names["model"], games=1000, empty_games=1000, threads=1)
    rows.append((seed, f"{seconds:.0f}", f"{match.score:.1%}", f"{match.empty_score:.1%}"))
print(Table("", ("Seed", "Seconds", "Cell, book", "Cell, empty"), rows).markdown())
