"""Where rounds are played: on this machine's threads, or on a Dask cluster."""

import itertools
from collections.abc import Generator, Sequence
from typing import Any

from chain_reaction_env.plumbing.checks import require_extra, whole
from chain_reaction_env.plumbing.threads import MAX_THREADS, cores, thread_map

from .rounds import REPORT_EVERY, Entrant, Played, Round, play_round

_LONGEST_ROUND = 50 * REPORT_EVERY


def play_rounds(rounds: Sequence[Round], threads: int | None, cluster: str | None) -> Generator[Played]:
    """The rounds' games, in order. Closing the generator abandons the rest."""
    threads = cores() if threads is None else whole("threads", threads, 1, MAX_THREADS)
    if cluster is None:
        for shareable, some in itertools.groupby(rounds, lambda round_: round_.shareable):
            parts = [part for round_ in some for part in round_.split(_LONGEST_ROUND)]
            if shareable:
                for outcomes in thread_map(_play_whole, parts, threads):
                    yield from outcomes
            else:
                for part in parts:
                    yield from play_round(part, threads)
        return
    require_extra("cluster")
    from ..plumbing.cluster import Cluster

    with Cluster(cluster) as dask:
        # Enough parts to keep every worker busy, but large ones for an agent that likes large batches
        most = sum(len(round_.fixtures) for round_ in rounds) // (2 * dask.threads * REPORT_EVERY) * REPORT_EVERY
        parts = [part for round_ in rounds for part in round_.split(min(max(most, REPORT_EVERY), _LONGEST_ROUND))]
        entrants = {id(entrant): entrant for part in parts for entrant in part.entrants}
        shared = {key: dask.share(entrant) for key, entrant in entrants.items()}
        tasks = [dask.submit(_play_with, part[1:], *(shared[id(each)] for each in part.entrants)) for part in parts]
        for task in tasks:
            yield from dask.result(task)


def _play_whole(round_: Round) -> list[Played]:
    return list(play_round(round_))


def _play_with(rest: tuple[Any, ...], first: Entrant, second: Entrant) -> list[Played]:
    """`rest` is the round without its entrants, which travel apart."""
    return _play_whole(Round((first, second), *rest))
