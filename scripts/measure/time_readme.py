"""The README's example on one core, for docs/baselines.md: python scripts/measure/time_readme.py

It runs with three seeds. The seconds are the processor's, from making the environment to the end of learning. It also
counts the evaluation openings that training went through, in any orientation.
"""

import re
import time
from pathlib import Path
from unittest import mock

from chain_reaction_agents import scorecard
from chain_reaction_env import Book, Positions
from chain_reaction_env.sb3 import ChainReactionVecEnv

README = (Path(__file__).parents[2] / "README.md").read_text(encoding="utf-8")
EXAMPLE = re.search(r"```python\n(.*?)\nprint\(", README, re.DOTALL)[1]
OPENINGS = set(Book.shipped("paper-5x5").positions("evaluation").canonical())
step = ChainReactionVecEnv.step
visited = []


def watched_step(envs, actions):
    visited.append(envs.positions)
    return step(envs, actions)


exec(re.sub(r"learn\([\d_]+", "learn(1", EXAMPLE), {})  # which imports and compiles
models = []
for seed in range(3):
    names = {}
    visited.clear()
    started = time.process_time()
    with mock.patch.object(ChainReactionVecEnv, "step", watched_step):
        exec(EXAMPLE.replace("seed=0", f"seed={seed}"), names)
    seconds = time.process_time() - started
    models.append(names["model"])
    met = len(OPENINGS.intersection(Positions.concatenate(visited).canonical()))
    print(f"Seed {seed}: {seconds:.1f} s, and it met {met} of the {len(OPENINGS):,} evaluation openings")

started = time.process_time()
print(scorecard(models, threads=1))
print(f"A seed's card took {(time.process_time() - started) / len(models):.1f} s")
