"""Time the README's example with three seeds, and print their scorecard. docs/baselines.md has the results.

    python scripts/measure/time_readme.py

It reports processor time, from making the environment to the end of learning. It also counts the evaluation openings
that occurred in training, including their rotations and reflections.
"""

import re
import time
from pathlib import Path
from unittest import mock

import numpy as np

from chain_reaction_agents import scorecard
from chain_reaction_env import Book, Positions
from chain_reaction_env.sb3 import ChainReactionVecEnv

README = (Path(__file__).parents[2] / "README.md").read_text(encoding="utf-8")
# The README's example, up to the line that prints the result
EXAMPLE = re.search(r"```python\n(.*?)\nprint\(", README, re.DOTALL)[1]
OPENINGS = set(Book.shipped("paper-5x5").positions("evaluation").canonical())
original_step = ChainReactionVecEnv.step
visited = []


def recording_step(envs: ChainReactionVecEnv, actions: np.ndarray) -> tuple:
    """Step as usual, and remember the positions in `visited`."""
    visited.append(envs.positions)
    return original_step(envs, actions)


# Run the example for a single step first, so that importing and compiling are not timed.
exec(re.sub(r"learn\([\d_]+", "learn(1", EXAMPLE), {})
models = []
for seed in range(3):
    variables = {}
    visited.clear()
    started = time.process_time()
    with mock.patch.object(ChainReactionVecEnv, "step", recording_step):
        exec(EXAMPLE.replace("seed=0", f"seed={seed}"), variables)
    seconds = time.process_time() - started
    models.append(variables["model"])
    reached = len(OPENINGS.intersection(Positions.concatenate(visited).canonical()))
    print(f"Seed {seed}: {seconds:.1f} s, and it met {reached} of the {len(OPENINGS):,} evaluation openings")

started = time.process_time()
print(scorecard(models, threads=1))
print(f"A seed's card took {(time.process_time() - started) / len(models):.1f} s")
