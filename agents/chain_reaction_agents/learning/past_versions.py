"""The opponents of `selfplay --algo ppo`: a pool of the learner's own past versions."""

from typing import Any

import numpy as np

from chain_reaction_env import Rules
from chain_reaction_env.plumbing.checks import within

from ..networks import NETWORKS
from ..networks.devices import weights_of
from ..players.network_agent import NetworkAgent
from ..plumbing.tensor_files import Tensors, float_array


class PastVersions:
    """A pool of past versions. The more often a version beats the learner, the more often it is drawn."""

    def __init__(self, network: Any, rules: Rules, size: int, temperature: float) -> None:
        """Start an empty pool for at most `size` past versions of `network`, which is the learner's network.

        The members sample their moves at `temperature`. Above 1, they often try moves that the learner would rarely
        choose, so the learner meets more varied play.
        """
        self._network = network
        self._rules = rules
        self._size = size
        self._temperature = temperature
        self.members: list[Tensors] = []
        # For each member, how often the learner fails to beat that member, as a running mean from 0 to 1
        self.hardness: list[float] = []
        self._current = 0  # the index of the member that `opponent` last drew

    def add_learner(self) -> None:
        """Add a copy of the learner's current weights. If the pool is full, first drop the easiest member."""
        if len(self.members) == self._size:
            easiest = int(np.argmin(self.hardness))
            del self.members[easiest], self.hardness[easiest]
        self.members.append(weights_of(self._network))
        self.hardness.append(0.5)  # A copy of the learner is about as strong as the learner.

    def opponent(self, rng: np.random.Generator) -> NetworkAgent:
        draw_weights = np.square(self.hardness) + 1e-3  # The small addition gives every member a chance.
        self._current = int(rng.choice(len(draw_weights), p=draw_weights / draw_weights.sum()))
        network_class = NETWORKS[self._network.kind].load("compiled")  # the form that plays without PyTorch
        network = network_class(self.members[self._current])
        return NetworkAgent(network, self._rules, self._temperature)

    def record(self, wins: list[bool]) -> None:
        """Update the hardness of the member that `opponent` last drew, from the learner's results against it."""
        for won in wins:
            failure = 0 if won else 1
            # Each result moves the running mean a hundredth of the way towards that result.
            self.hardness[self._current] += (failure - self.hardness[self._current]) / 100

    def snapshot(self) -> tuple[Tensors, dict[str, Any]]:
        tensors: Tensors = {}
        for i, member in enumerate(self.members):
            tensors |= {f"pool.{i}.{name}": array for name, array in member.items()}
        return tensors, {"hardness": self.hardness}

    def restore(self, tensors: Tensors, state: dict[str, Any]) -> None:
        self.hardness = [within("hardness", hardness, 0, 1) for hardness in state["hardness"]]
        learners_weights = weights_of(self._network)  # Every member has the same names and shapes.
        self.members = [
            {name: float_array(tensors, f"pool.{i}.{name}", array.shape) for name, array in learners_weights.items()}
            for i in range(len(self.hardness))
        ]
