"""Measure how fast self-play runs on a cluster's workers. docs/performance.md has the results.

    python scripts/measure/measure_workers.py [SECONDS]

Run it on an idle machine. The workers and the learner are timed separately, so two cores are enough.
"""

import contextlib
import pickle
import sys
import time
from collections.abc import Callable
from unittest import mock

from distributed import LocalCluster

from chain_reaction_agents.learning.actors import ClusterActors
from chain_reaction_agents.learning.selfplay import AlphaZeroTrainer, KlentTrainer
from chain_reaction_agents.learning.settings import make_settings
from chain_reaction_agents.reporting.tables import Table

SECONDS = float(sys.argv[1]) if sys.argv[1:] else 6
TRAINERS = {"klent": KlentTrainer, "alphazero": AlphaZeroTrainer}
RUNS = [("klent", {}), ("alphazero", {}), ("alphazero", {"simulations": 128})]
LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}


def positions_per_second(work: Callable[[], int], calls_per_round: int) -> float:
    """Call `work` again and again for about `SECONDS`. Each call returns the number of positions that it processed.

    Only whole rounds of calls are timed, so that each worker of a cluster is waited for equally often.
    """
    for _ in range(calls_per_round):  # one round to warm up
        work()
    positions = 0
    started = time.perf_counter()
    while time.perf_counter() - started < SECONDS:
        positions += sum(work() for _ in range(calls_per_round))
    return positions / (time.perf_counter() - started)


def table_row(algo: str, options: dict, clusters: list[LocalCluster]) -> tuple:
    with contextlib.ExitStack() as cleanup:
        trainer = TRAINERS[algo](make_settings(algo, threads=1, device="cpu", **options), 0, cleanup)
        network = trainer.agent().network
        playing_rates = []
        for cluster in clusters:
            with contextlib.ExitStack() as connection:
                settings = make_settings(algo, cluster=cluster.scheduler_address, **options)
                starts = trainer.starts(settings.empty_share)
                actors = ClusterActors(trainer.ALGORITHM(settings), starts, trainer.rng, connection)
                rate = positions_per_second(
                    lambda actors=actors: len(actors.collect(network).positions), calls_per_round=2
                )
                playing_rates.append(rate)
                samples = actors.collect(network)

        def learn_once() -> int:
            positions, _ = trainer.advance(progress=0.5, steps_wanted=1)
            return positions

        # To time the learner alone, give it the same samples every time instead of letting it play.
        with mock.patch.object(trainer._actors, "collect", lambda _: samples):
            learner_speed = positions_per_second(learn_once, calls_per_round=1)

    one_worker, two_workers = playing_rates
    bytes_sent = len(pickle.dumps(samples)) + len(pickle.dumps(network))
    name = " ".join([algo, *(f"--{flag} {value}" for flag, value in options.items())])
    return (
        f"`{name}`",
        f"{one_worker:,.0f}",
        f"{two_workers:,.0f}",
        f"{two_workers / one_worker:.2f}x",
        f"{learner_speed:,.0f}",
        f"{learner_speed / one_worker:.1f}",
        f"{bytes_sent / len(samples.positions):.0f}",
    )


def main() -> None:
    header = "Run", "One worker", "Two", "Two over one", "Learner", "Workers that it can use", "Bytes a position"
    with (
        LocalCluster(n_workers=1, threads_per_worker=1, **LOOPBACK) as one,
        LocalCluster(n_workers=2, threads_per_worker=1, **LOOPBACK) as two,
    ):
        rows = [table_row(algo, options, [one, two]) for algo, options in RUNS]
    print(Table("", header, rows).markdown())


if __name__ == "__main__":
    main()
