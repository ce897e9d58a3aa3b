"""Where rounds are played: on this machine's threads, or on a Dask cluster."""

import contextlib
from collections.abc import Generator, Sequence

from chain_reaction_env import AgentError
from chain_reaction_env.checks import require_extra, whole
from chain_reaction_env.threads import MAX_THREADS, cores, thread_map

from .records import Game
from .rounds import Round, play_round

_CONNECT_SECONDS = 10


def play_rounds(
    rounds: Sequence[Round], threads: int | None, cluster: str | None
) -> Generator[tuple[list[Game], AgentError | None]]:
    """Each round's outcome, in order. Closing the generator abandons the rest."""
    threads = cores() if threads is None else whole("threads", threads, 1, MAX_THREADS)
    if cluster is None:
        shareable = all(entrant.thread_safe for round_ in rounds for entrant in round_.entrants)
        yield from thread_map(play_round, rounds, threads if shareable else 1)
        return
    require_extra("cluster")
    from distributed import Client

    with Client(cluster, timeout=_CONNECT_SECONDS, set_as_default=False) as client:
        with contextlib.suppress(TimeoutError):
            client.wait_for_workers(1, _CONNECT_SECONDS)
        if not client.nthreads():
            raise ConnectionError(f"the cluster at {cluster} has no workers: start one with `dask worker {cluster}`")
        # Dask plays a round again if its worker dies.
        yield from client.get_executor(pure=False).map(_play_parcel, [_Parcel(round_) for round_ in rounds])


class _Parcel:
    """Hides a round from Dask, which would search its tuples for tasks."""

    def __init__(self, round_: Round) -> None:
        self.round = round_


def _play_parcel(parcel: _Parcel) -> tuple[list[Game], AgentError | None]:
    return play_round(parcel.round)
