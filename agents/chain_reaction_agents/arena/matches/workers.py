"""Where rounds are played: on this machine's threads, or on a Dask cluster.

A round is a list of games between two agents, which are called its entrants. A long round is split into pieces, and
each piece is itself a `Round`.
"""

import contextlib
import functools
import itertools
from collections.abc import Generator, Sequence
from typing import Any

from chain_reaction_env.plumbing.checks import require_extra, whole
from chain_reaction_env.plumbing.threads import MAX_THREADS, cores, thread_map

from ..referee.entrants import Entrant
from .rounds import PIECE_SIZE, OnFinish, Played, Round, play_round

_LARGEST_PIECE = 50 * PIECE_SIZE  # the most games in one piece


class Workers(contextlib.ExitStack):
    """Plays rounds on threads or on a cluster. Use it in a `with` block.

    If `eager`, `on_finish` is called as soon as a game ends, and the call may come from any thread. Otherwise
    `on_finish` is never called, and the caller learns of the games only when `play` yields them.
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
        # A round allows threads if its agents are thread-safe and need no large batches. Its pieces then run in
        # parallel, each on one thread. The pieces of any other round run one at a time.
        for allows_threads, group in itertools.groupby(rounds, lambda round_: round_.allows_threads):
            pieces = [piece for round_ in group for piece in round_.split(_LARGEST_PIECE)]
            if allows_threads:
                for outcomes in thread_map(functools.partial(_play_to_the_end, self._on_finish), pieces, self._threads):
                    yield from outcomes
            else:
                for piece in pieces:
                    yield from play_round(piece, self._threads, self._on_finish)

    @functools.cached_property
    def _dask(self) -> Any:
        require_extra("cluster")
        from ...plumbing.cluster import Cluster

        return self.enter_context(Cluster(str(self._address)))

    def _play_on_cluster(self, rounds: Sequence[Round]) -> Generator[Played]:
        dask = self._dask
        # Some agents prefer large pieces, but every worker must be kept busy. So aim for two pieces for each thread.
        games = sum(len(round_.fixtures) for round_ in rounds)
        games_per_piece = games // (2 * max(1, dask.threads))
        ideal_size = games_per_piece // PIECE_SIZE * PIECE_SIZE  # rounded down to a multiple of PIECE_SIZE
        size = min(max(ideal_size, PIECE_SIZE), _LARGEST_PIECE)
        pieces = [piece for round_ in rounds for piece in round_.split(size)]
        # Each entrant is sent to the cluster once, however many pieces it plays in.
        entrants = {id(entrant): entrant for piece in pieces for entrant in piece.entrants}
        shared = {key: dask.share(entrant) for key, entrant in entrants.items()}
        # A worker calls this to pass its finished games back to this process.
        relayed_on_finish = dask.relay(self._on_finish) if self._on_finish else None
        tasks = []
        for piece in pieces:
            first, second = (shared[id(entrant)] for entrant in piece.entrants)
            other_fields = piece[1:]  # the entrants are a round's first field
            tasks.append(dask.submit(_play_on_worker, relayed_on_finish, other_fields, first, second))
        for task in tasks:
            yield from dask.result(task)


def _play_to_the_end(on_finish: OnFinish | None, round_: Round) -> list[Played]:
    return list(play_round(round_, threads=1, on_finish=on_finish))


def _play_on_worker(
    on_finish: OnFinish | None, other_fields: tuple[Any, ...], first: Entrant, second: Entrant
) -> list[Played]:
    """Play a round on a cluster's worker.

    `other_fields` holds the round's fields except the entrants, which are sent separately.
    """
    round_ = Round((first, second), *other_fields)
    try:
        return _play_to_the_end(on_finish, round_)
    finally:
        for agent in round_.isolated_agents:  # stop the processes that were started on this worker for `.py` agents
            agent.file.close()
