"""The self-play figures of docs/performance.md: python scripts/measure/measure_workers.py [SECONDS]

Run it on an idle machine. The caller does not learn while the workers are timed, so that two cores are enough.
"""

import contextlib
import pickle
import sys
import time
from unittest import mock

from distributed import LocalCluster

from chain_reaction_agents.learning.actors import ClusterActors
from chain_reaction_agents.learning.selfplay import ALGORITHMS, SelfPlayTrainer
from chain_reaction_agents.learning.settings import make_settings
from chain_reaction_agents.reporting.tables import Table

SECONDS = float(sys.argv[1]) if sys.argv[1:] else 6
RUNS = [("klent", {}), ("alphazero", {}), ("alphazero", {"simulations": 128})]
LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}


def a_second(positions, warm_ups: int) -> float:
    """How many a function gets through, which says each time how many that was."""
    for _ in range(warm_ups):
        positions()
    count = 0
    calls = 0
    started = time.perf_counter()
    while time.perf_counter() - started < SECONDS or calls % warm_ups:  # whole rounds of the workers
        count += positions()
        calls += 1
    return count / (time.perf_counter() - started)


def row(algo: str, given: dict, clusters: list[LocalCluster]) -> tuple:
    with contextlib.ExitStack() as cleanup:
        trainer = SelfPlayTrainer(make_settings(algo, threads=1, device="cpu", **given), 0, cleanup)
        network = trainer.agent().network
        played = []
        for cluster in clusters:
            with contextlib.ExitStack() as connection:
                settings = make_settings(algo, cluster=cluster.scheduler_address, **given)
                actors = ClusterActors(
                    ALGORITHMS[algo](settings), trainer.starts(settings.empty_share), trainer.rng, connection
                )
                played.append(a_second(lambda actors=actors: len(actors.collect(network).positions), 2))
                samples = actors.collect(network)
        with mock.patch.object(trainer._actors, "collect", lambda _: samples):
            learned = a_second(lambda: trainer.advance(0.5, 1)[0], 1)
    traffic = (len(pickle.dumps(samples)) + len(pickle.dumps(network))) / len(samples.positions)
    name = " ".join([algo, *(f"--{flag} {value}" for flag, value in given.items())])
    rates = (f"{rate:,.0f}" for rate in played)
    speed_up = f"{played[1] / played[0]:.2f}x"
    workers = f"{learned / played[0]:.1f}"
    return f"`{name}`", *rates, speed_up, f"{learned:,.0f}", workers, f"{traffic:.0f}"


def main() -> None:
    header = "Run", "One worker", "Two", "Two over one", "Learner", "Workers that it can use", "Bytes a position"
    with (
        LocalCluster(n_workers=1, threads_per_worker=1, **LOOPBACK) as one,
        LocalCluster(n_workers=2, threads_per_worker=1, **LOOPBACK) as two,
    ):
        print(Table("", header, [row(algo, given, [one, two]) for algo, given in RUNS]).markdown())


if __name__ == "__main__":
    main()
