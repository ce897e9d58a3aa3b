"""Where rounds are played: on this machine's threads, or on a Dask cluster."""

import contextlib
import functools
import itertools
from collections.abc import Generator, Sequence
from typing import Any

from chain_reaction_env.plumbing.checks import require_extra, whole
from chain_reaction_env.plumbing.threads import MAX_THREADS, cores, thread_map

from ..referee.entrants import Entrant
from .rounds import REPORT_EVERY, OnFinish, Played, Round, play_round

_LONGEST_ROUND = 50 * REPORT_EVERY


class Workers(contextlib.ExitStack):
    """Plays rounds on threads or on a cluster. Use it in a `with` block.

    If `eager`, `on_finish` is called as soon as a game ends, and the call may come from any thread.
    """

    def __init__(self, threads: int | None, cluster: str | None, on_finish: OnFinish, eager: bool) -> None:
        super().__init__()
        self._threads = cores() if threads is None else whole("threads", threads, 1, MAX_THREADS)
        self._address = cluster
        self._on_finish = on_finish if eager else None

    def play(self, rounds: Sequence[Round]) -> Generator[Played]:
        """Yield the rounds' games in order. Closing the generator abandons the remaining games."""
        if self._address is not None:
            yield from self._play_on_cluster(rounds)
            return
        for shareable, some in itertools.groupby(rounds, lambda round_: round_.shareable):
            parts = [part for round_ in some for part in round_.split(_LONGEST_ROUND)]
            if shareable:
                for outcomes in thread_map(functools.partial(_play_whole, self._on_finish), parts, self._threads):
                    yield from outcomes
            else:
                for part in parts:
                    yield from play_round(part, self._threads, self._on_finish)

    @functools.cached_property
    def _dask(self) -> Any:
        require_extra("cluster")
        from ...plumbing.cluster import Cluster

        return self.enter_context(Cluster(str(self._address)))

    def _play_on_cluster(self, rounds: Sequence[Round]) -> Generator[Played]:
        dask = self._dask
        # Aim for two parts for each thread, to keep every worker busy. The parts are otherwise as large as possible,
        # for agents that prefer large batches. Their size is a multiple of REPORT_EVERY.
        games = sum(len(round_.fixtures) for round_ in rounds)
        most = (games // (2 * dask.threads * REPORT_EVERY)) * REPORT_EVERY
        parts = [part for round_ in rounds for part in round_.split(min(max(most, REPORT_EVERY), _LONGEST_ROUND))]
        entrants = {id(entrant): entrant for part in parts for entrant in part.entrants}
        shared = {key: dask.share(entrant) for key, entrant in entrants.items()}
        report = self._on_finish and dask.relay(self._on_finish)
        # `p[1:]` is a part without its entrants, which were shared with the workers above.
        tasks = [dask.submit(_play_with, report, p[1:], *(shared[id(each)] for each in p.entrants)) for p in parts]
        for task in tasks:
            yield from dask.result(task)


def _play_whole(on_finish: OnFinish | None, round_: Round) -> list[Played]:
    return list(play_round(round_, 1, on_finish))


def _play_with(on_finish: OnFinish | None, rest: tuple[Any, ...], first: Entrant, second: Entrant) -> list[Played]:
    """Play a round on a cluster's worker.

    `rest` holds the round's fields except the entrants, which are sent separately.
    """
    round_ = Round((first, second), *rest)
    try:
        return _play_whole(on_finish, round_)
    finally:
        for agent in round_.isolated:
            agent.file.close()
