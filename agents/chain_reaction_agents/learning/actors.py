"""Who plays a self-play run's games: this machine, or the workers of a Dask cluster."""

import contextlib
import functools
from typing import Any

import numpy as np

from chain_reaction_env import Positions
from chain_reaction_env.plumbing.checks import require_extra
from chain_reaction_env.plumbing.threads import thread_map

from ..networks.base import Forward
from .experience import Experience, Games, play
from .settings import SelfPlaySettings

_SHARES = 8  # fixed, so that the games do not depend on the number of threads


class Actors:
    def __init__(self, settings: SelfPlaySettings, starts: Positions, rng: np.random.Generator) -> None:
        self.settings, self.starts, self.rng = settings, starts, rng

    def collect(self, network: Forward) -> Experience:
        """The next stretch of `settings.games` games."""
        raise NotImplementedError

    def _new_games(self, count: int) -> Games:
        return Games(self.starts.take(self.rng.integers(len(self.starts), size=count)), np.zeros(count, np.int64))

    def _seed(self) -> int:
        return int(self.rng.integers(2**63))


class LocalActors(Actors):
    def __init__(
        self, settings: SelfPlaySettings, starts: Positions, rng: np.random.Generator, threads: int, whole: bool
    ) -> None:
        """A GPU wants the games `whole`; threads want them in shares."""
        super().__init__(settings, starts, rng)
        shares = np.array_split(np.arange(settings.games), 1 if whole else min(_SHARES, -(-settings.games // 64)))
        self._games, self._threads = [self._new_games(len(share)) for share in shares], 1 if whole else threads

    def collect(self, network: Forward) -> Experience:
        tasks = [(games, self._seed()) for games in self._games]
        played = list(thread_map(lambda task: play(self.settings, network, self.starts, *task), tasks, self._threads))
        self._games = [games for _, games in played]
        return Experience.join([experience for experience, _ in played])


class ClusterActors(Actors):
    """Each worker thread always has a stretch to play, with the newest network that there was when it began."""

    def __init__(
        self, settings: SelfPlaySettings, starts: Positions, rng: np.random.Generator, cleanup: contextlib.ExitStack
    ) -> None:
        super().__init__(settings, starts, rng)
        require_extra("cluster")
        from ..plumbing.cluster import Cluster

        self._cluster = cleanup.enter_context(Cluster(str(settings.cluster)))
        self._starts = self._cluster.share(starts)
        self._tasks: list[Any] = []

    def collect(self, network: Forward) -> Experience:
        cluster = self._cluster
        # Sharing is a task too. Sent before a worker is free, it would queue behind a whole stretch.
        weights = functools.cache(lambda: cluster.share(network))

        def submit(games: Games) -> None:
            self._tasks.append(cluster.submit(play, self.settings, weights(), self._starts, games, self._seed()))

        wanted = max(1, cluster.threads)  # workers come and go
        while len(self._tasks) < wanted:
            submit(self._new_games(self.settings.games))
        self._tasks.remove(task := cluster.first_done(self._tasks))
        experience, games = cluster.result(task)
        if len(self._tasks) < wanted:
            submit(games)
        return experience
