"""The actors, which play the games of a self-play run on this machine or on the workers of a Dask cluster."""

import contextlib
import functools
import math
from typing import Any

import numpy as np

from chain_reaction_env import Positions
from chain_reaction_env.plumbing.checks import require_extra
from chain_reaction_env.plumbing.threads import thread_map

from ..networks.base import Forward
from .rollouts import Algorithm, Games, Samples, play

# The games are split into at most this many groups, called shares, which the threads then play. The split does not
# depend on the number of threads, so a given network plays the same games on any number of threads.
_SHARES = 8


class LocalActors:
    """Plays the rollouts on this machine."""

    def __init__(self, algorithm: Algorithm, starts: Positions, rng: np.random.Generator, threads: int | None) -> None:
        """Split the games into shares for the threads. For a GPU, `threads` is None and the games stay in one batch."""
        game_count = algorithm.settings.games
        self._algorithm = algorithm
        self._starts = starts
        self._rng = rng
        share_count = min(_SHARES, math.ceil(game_count / 64)) if threads else 1  # one share for every 64 games
        shares = np.array_split(np.arange(game_count), share_count)
        self._games = [Games(starts, len(share), rng) for share in shares]
        self._threads = threads or 1

    def collect(self, network: Forward) -> Samples:
        def play_share(task: tuple[Games, int]) -> tuple[Samples, Games]:
            games, seed = task
            return play(self._algorithm, network, self._starts, games, seed)

        tasks = [(games, int(self._rng.integers(2**63))) for games in self._games]
        played = thread_map(play_share, tasks, self._threads)
        # `play` advances each share's games in place, so only its samples need to be kept.
        return Samples.join([samples for samples, _ in played])


class ClusterActors:
    """Plays the rollouts on a Dask cluster.

    Each worker thread always has a rollout to play. A rollout uses the network that was the newest when it began.
    """

    def __init__(
        self, algorithm: Algorithm, starts: Positions, rng: np.random.Generator, cleanup: contextlib.ExitStack
    ) -> None:
        require_extra("cluster")
        from ..plumbing.cluster import Cluster

        self._algorithm = algorithm
        self._starts = starts
        self._rng = rng
        self._tasks = list[Any]()
        self._cluster = cleanup.enter_context(Cluster(algorithm.settings.cluster))
        self._shared_starts = self._cluster.share(starts)

    def collect(self, network: Forward) -> Samples:
        cluster = self._cluster
        # `cluster.share` sends the network to the workers. It needs a free worker, so calling it now could mean waiting
        # for a rollout to end. The call is left to the first `submit`, which runs only when some worker has no task.
        shared_network = functools.cache(lambda: cluster.share(network))

        def submit(games: Games) -> None:
            seed = int(self._rng.integers(2**63))
            new_task = cluster.submit(play, self._algorithm, shared_network(), self._shared_starts, games, seed)
            self._tasks.append(new_task)

        # One task is wanted for each worker thread. The threads are counted anew, as workers may join or leave.
        wanted = max(1, cluster.threads)
        while len(self._tasks) < wanted:
            submit(Games(self._starts, self._algorithm.settings.games, self._rng))
        task = cluster.first_done(self._tasks)
        self._tasks.remove(task)
        samples, games = cluster.result(task)
        if len(self._tasks) < wanted:
            submit(games)  # These games go on from where their last rollout stopped.
        return samples
