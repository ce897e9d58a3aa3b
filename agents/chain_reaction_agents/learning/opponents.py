"""Whom a PPO learner plays: a ladder of ever deeper searches, or a pool of its own past versions."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from chain_reaction_env import Rules
from chain_reaction_env.agents.sources import BuiltIn
from chain_reaction_env.plumbing.checks import one_of, whole, within

from ..networks import NETWORKS
from ..networks.devices import weights_of
from ..players.limits import MAX_DEPTH
from ..players.network_agent import NetworkAgent
from ..plumbing.tensor_files import Tensors, fitting


@dataclass
class Curriculum:
    """Rung 0 is `random`, and rung d is minimax at depth d. Winning most recent games climbs one."""

    top: int
    rung: int = 0
    recent: list[bool] = field(default_factory=list)

    GAMES = 300

    def __post_init__(self) -> None:
        whole("rung", self.rung, 0, whole("top", self.top, 0, MAX_DEPTH))
        self.recent = [one_of("a recent result", won, (False, True)) for won in self.recent]

    def opponent(self, rng: np.random.Generator) -> str:
        return BuiltIn(f"minimax:depth={self.rung},heuristic={rng.choice(['cell', 'orb'])}" if self.rung else "random")

    def record(self, wins: list[bool], promotion: float) -> None:
        self.recent = (self.recent + wins)[-self.GAMES :]
        if sum(self.recent) >= promotion * self.GAMES and self.rung < self.top:
            self.rung, self.recent = self.rung + 1, []


class PastVersions:
    """Past versions, each drawn more often the more it still beats the learner."""

    def __init__(self, network: Any, rules: Rules, size: int, temperature: float) -> None:
        """A `temperature` above 1 lets the learner meet moves that it would not play itself."""
        self._network, self._rules, self._size, self._temperature = network, rules, size, temperature
        self.members: list[Tensors] = []
        self.hardness: list[float] = []  # a running mean of the share of games that the learner fails to win
        self._current = 0

    def add_learner(self) -> None:
        if len(self.members) == self._size:
            easiest = int(np.argmin(self.hardness))
            del self.members[easiest], self.hardness[easiest]
        self.members.append(weights_of(self._network))
        self.hardness.append(0.5)

    def opponent(self, rng: np.random.Generator) -> NetworkAgent:
        odds = np.square(self.hardness) + 1e-3
        self._current = int(rng.choice(len(odds), p=odds / odds.sum()))
        network = NETWORKS[self._network.kind].load("compiled")(self.members[self._current])
        return NetworkAgent(network, self._rules, self._temperature)

    def record(self, wins: list[bool]) -> None:
        """The learner's results against the latest `opponent`."""
        for won in wins:
            self.hardness[self._current] += ((not won) - self.hardness[self._current]) / 100

    def snapshot(self) -> tuple[Tensors, dict[str, Any]]:
        tensors = {f"pool.{i}.{name}": array for i, member in enumerate(self.members) for name, array in member.items()}
        return tensors, {"hardness": self.hardness}

    def restore(self, tensors: Tensors, state: dict[str, Any]) -> None:
        self.hardness = [within("hardness", hardness, 0, 1) for hardness in state["hardness"]]
        like = weights_of(self._network)
        self.members = [
            {name: fitting(tensors, f"pool.{i}.{name}", array.shape) for name, array in like.items()}
            for i in range(len(self.hardness))
        ]
