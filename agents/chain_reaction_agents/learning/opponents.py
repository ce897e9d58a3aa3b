"""Whom a PPO learner plays: a ladder of ever deeper searches, or a pool of its own past versions."""

import copy
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..players.neural import NetworkAgent, set_weights, weights_of
from ..tensor_files import Tensors


@dataclass
class Ladder:
    """Rung 0 is `random`, and rung d is minimax at depth d. Winning most recent games climbs one."""

    top: int
    rung: int = 0
    recent: list[bool] = field(default_factory=list)

    GAMES = 300
    PROMOTION = 0.85

    def opponent(self, rng: np.random.Generator) -> str:
        return f"minimax:depth={self.rung},heuristic={rng.choice(['cell', 'orb'])}" if self.rung else "random"

    def record(self, wins: list[bool]) -> None:
        self.recent = (self.recent + wins)[-self.GAMES :]
        if sum(self.recent) >= self.PROMOTION * self.GAMES and self.rung < self.top:
            self.rung, self.recent = self.rung + 1, []


class Pool:
    """Past versions, each drawn more often the more it still beats the learner."""

    SIZE = 24
    TEMPERATURE = 1.5  # above 1, so that the learner meets moves that it would not play itself

    def __init__(self, learner: NetworkAgent) -> None:
        self._learner = learner
        self._player = NetworkAgent(copy.deepcopy(learner.network), learner.rules, self.TEMPERATURE)
        self.members: list[Tensors] = []
        self.hardness: list[float] = []  # a running mean of the share of games that the learner fails to win
        self._current = 0

    def add_learner(self) -> None:
        if len(self.members) == self.SIZE:
            easiest = int(np.argmin(self.hardness))
            del self.members[easiest], self.hardness[easiest]
        self.members.append(weights_of(self._learner.network))
        self.hardness.append(0.5)

    def opponent(self, rng: np.random.Generator) -> NetworkAgent:
        odds = np.square(self.hardness) + 1e-3
        self._current = int(rng.choice(len(odds), p=odds / odds.sum()))
        set_weights(self._player.network, self.members[self._current])
        return self._player

    def record(self, wins: list[bool]) -> None:
        """The learner's results against the latest `opponent`."""
        for won in wins:
            self.hardness[self._current] += ((not won) - self.hardness[self._current]) / 100

    def snapshot(self) -> tuple[Tensors, dict[str, Any]]:
        tensors = {f"pool.{i}.{name}": array for i, member in enumerate(self.members) for name, array in member.items()}
        return tensors, {"hardness": self.hardness}

    def restore(self, tensors: Tensors, state: dict[str, Any]) -> None:
        self.hardness = list(state["hardness"])
        names = weights_of(self._learner.network)
        self.members = [{name: tensors[f"pool.{i}.{name}"] for name in names} for i in range(len(self.hardness))]
