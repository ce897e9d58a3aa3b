"""Where rounds are played: on this machine's threads, or on a Dask cluster."""

import contextlib
import itertools
from collections.abc import Generator, Sequence

from chain_reaction_env.checks import require_extra, whole
from chain_reaction_env.threads import MAX_THREADS, cores, thread_map

from .rounds import REPORT_EVERY, Played, Round, play_round

_CONNECT_SECONDS = 10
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
    from distributed import Client

    with Client(cluster, timeout=_CONNECT_SECONDS, set_as_default=False) as client:
        with contextlib.suppress(TimeoutError):
            client.wait_for_workers(1, _CONNECT_SECONDS)
        if not client.nthreads():
            raise ConnectionError(f"the cluster at {cluster} has no workers: start one with `dask worker {cluster}`")
        parcels = [_Parcel(part) for round_ in rounds for part in round_.split(REPORT_EVERY)]
        # Dask plays a round again if its worker dies.
        for outcomes in client.get_executor(pure=False).map(_play_parcel, parcels):
            yield from outcomes


def _play_whole(round_: Round) -> list[Played]:
    return list(play_round(round_))


class _Parcel:
    """Hides a round from Dask, which would search its tuples for tasks."""

    def __init__(self, round_: Round) -> None:
        self.round = round_


def _play_parcel(parcel: _Parcel) -> list[Played]:
    return _play_whole(parcel.round)
