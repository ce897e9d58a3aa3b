"""Constants and timing helpers that all parts of the benchmark use."""

import contextlib
import os
import time
from collections.abc import Callable, Iterator

import numpy as np

from chain_reaction_agents.reporting.tables import Table

ID = "ChainReaction-5x5"
CLASSIC = "ChainReactionClassic-9x6"
REPEATS = 9
CORES = os.sched_getaffinity(0)
rng = np.random.default_rng(0)


def fastest(work: Callable[[], object], prepare: Callable[[], object] = lambda: None, repeats: int = REPEATS) -> float:
    """Return the shortest time of several calls of `work`, in seconds. `prepare` runs before each, and is not timed."""
    times = []
    for _ in range(repeats):
        prepare()
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)


@contextlib.contextmanager
def on_one_core() -> Iterator[None]:
    """Keep this process to one core during a `with` block."""
    os.sched_setaffinity(0, {min(CORES)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, CORES)


def print_rows(rows: dict[str, str], header: tuple[str, str] = ("Measure", "Result")) -> None:
    print(Table("", header, list(rows.items())).markdown(), end="\n\n", flush=True)
