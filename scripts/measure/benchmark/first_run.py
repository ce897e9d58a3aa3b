"""Time short programs from the start of a new process.

Each program runs twice. The first run has to compile the kernels, and the second loads them from the cache.
"""

import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from timing import ID

from chain_reaction_agents.reporting.tables import Table

README = Path(__file__).parents[3] / "README.md"


def first_step(arguments: str) -> str:
    """Return a program that makes an environment with these keyword arguments, and takes one step."""
    make = f"gymnasium.make('chain_reaction_env:{ID}', seat=0, {arguments})"
    return f"import gymnasium\nenv = {make}\nenv.reset()\nenv.step(0)"


def short_run(algo: str) -> str:
    """Return a program that trains for 2,000 steps."""
    return f"from chain_reaction_agents import train\ntrain({algo!r}, steps=2000, overwrite=True)"


def programs(readme: str) -> dict[str, str]:
    """Return the source code of each program, by its label in the table."""
    example = re.search(r"```python\n(.*?)```", readme, re.DOTALL)[1]
    training, _ = example.split("\nprint(")  # the example without its scorecard
    return {
        "The first step against `random`": first_step("opponent='random'"),
        "The first step against minimax": first_step("opponent='minimax'"),
        "The same with `features-v2`": first_step("opponent='minimax', observation='features-v2'"),
        "The README's training, for 2,048 steps": re.sub(r"learn\([\d_]+", "learn(2048", training),
        "The README's whole program": example,
        "`train`, for 2,000 steps": short_run("ladder"),
        "`selfplay`, for 2,000 steps": short_run("value"),
        '`evaluate("value")`, for 10 games': "from chain_reaction_agents import evaluate\nevaluate('value', games=10)",
    }


def cold_and_warm(program: str) -> list[float]:
    """Return the seconds that a program takes with an empty cache, and then with a full one."""
    times = []
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {"NUMBA_CACHE_DIR": folder}
        for _ in range(2):
            started = time.perf_counter()
            subprocess.run(
                [sys.executable, "-c", program], env=environment, cwd=folder, check=True, capture_output=True
            )
            times.append(time.perf_counter() - started)
    return times


def main() -> None:
    rows = []
    for name, program in programs(README.read_text(encoding="utf-8")).items():
        rows.append((name, *(f"{seconds:.1f} s" for seconds in cold_and_warm(program))))
    print(Table("", ("Program", "First run", "Later runs"), rows).markdown(), end="\n\n", flush=True)
