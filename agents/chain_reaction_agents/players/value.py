"""The `value` agent: a value network inside alpha-beta. It needs no PyTorch.

The network looks up weights in tables, which are called "lookups", and adds the weights together. A small hidden layer
corrects that sum. A `Layout` says how the weights are arranged for one set of rules.
"""

import functools
from pathlib import Path
from typing import Any

import numpy as np

from chain_reaction_env import Rules
from chain_reaction_env.plumbing.checks import one_of, whole
from chain_reaction_env.plumbing.threads import per_thread

from ..kernels.value import ValueNetwork
from ..plumbing.tensor_files import Tensors, load_agent_file
from .learned import Learned, shipped_file
from .limits import MAX_DEPTH
from .search import AlphaBeta
from .value_layout import Layout, ValueWeights

DEFAULT_DEPTH = 3
_INT16_MAX = 32767  # lookup weights are saved as int16, scaled so that the largest magnitude is this
_MOST_ADAPTED = 4  # how many results of `adapt_to` an agent caches. Each takes up to 14 MB


class ValueAgent(Learned, AlphaBeta):
    """Searches exactly `depth` plies. At depth 1 it only compares the positions that its moves lead to."""

    name = "value"
    kind = "value"

    def __init__(
        self, layout: Layout, weights: ValueWeights, depth: int = DEFAULT_DEPTH, seed: int | None = None
    ) -> None:
        super().__init__(seed)
        self.rules = layout.rules
        self.layout = layout
        self.weights = weights
        self.depth = whole("depth", depth, 1, MAX_DEPTH)
        self._adapted_agents: dict[Rules, ValueAgent] = {}  # copies of this agent that are adapted to other rules

    @classmethod
    def from_contents(cls, tensors: Tensors, about: dict[str, Any], depth: int, seed: int | None) -> "ValueAgent":
        architecture = about["architecture"]
        layout = Layout(Rules.parse(about["rules"]), tuple(architecture["shapes"]))
        lookups = tensors["weights"].astype(np.float32) * np.float32(architecture["scale"])
        return cls(layout, layout.check_weights(lookups, tensors.get("hidden")), depth, seed)

    def contents(self) -> tuple[Tensors, dict[str, Any]]:
        lookups, hidden = self.weights
        largest = max(float(np.abs(lookups).max()), 1e-6)  # never 0, since the weights are divided by `scale`
        scale = largest / _INT16_MAX
        tensors = {"weights": np.rint(lookups / scale).astype(np.int16), "hidden": hidden.astype(np.float16)}
        return tensors, {"shapes": self.layout.shapes, "scale": scale}

    def check_rules(self, rules: Rules) -> None:
        rules.require_two_players("a value agent")
        Learned.check_rules(self, rules)
        AlphaBeta.check_rules(self, rules)

    def network(self, rules: Rules) -> ValueNetwork:
        if rules != self.rules:
            return self.adapt_to(rules).network(rules)
        units = self.weights.hidden.shape[1]
        tables, hidden = _scratch_network(self.layout, units)
        return ValueNetwork(tables._replace(weights=self.weights.lookups), hidden._replace(weights=self.weights.hidden))

    def adapt_to(self, rules: Rules) -> "ValueAgent":
        """Return an agent for other rules, whose weights are adapted from this agent's weights."""
        adapted = self._adapted_agents.get(rules)
        if adapted is None:
            layout = Layout(rules, self.layout.shapes)
            adapted = ValueAgent(layout, layout.borrow(self.layout, self.weights), self.depth)
            oldest_first = [*self._adapted_agents.items(), (rules, adapted)]
            self._adapted_agents = dict(oldest_first[-_MOST_ADAPTED:])
        return adapted


@per_thread
def _scratch_network(layout: Layout, units: int) -> ValueNetwork:
    """A network that holds this thread's scratch arrays. Its weights are empty, and the caller replaces them."""
    return layout.network(ValueWeights(np.zeros(0, np.float32), np.zeros((0, units), np.float32)))


class ShippedValue(AlphaBeta):
    """The `value` agent. For each set of rules, it plays with the shipped network that suits them best.

    With `transfer`, it also plays on boards where no shipped network is known to be strong.
    """

    name = "value"

    def __init__(self, depth: int = DEFAULT_DEPTH, transfer: bool = False, seed: int | None = None) -> None:
        super().__init__(seed)
        self.transfer = one_of("transfer", transfer, (False, True))
        self.depth = whole("depth", depth, 1, MAX_DEPTH)

    def check_rules(self, rules: Rules) -> None:
        self._file(rules)  # raises a ValueError if no shipped network may play these rules
        super().check_rules(rules)

    def network(self, rules: Rules) -> ValueNetwork:
        return self.agent_for(rules).network(rules)

    def agent_for(self, rules: Rules) -> ValueAgent:
        agent = _load_shipped(self._file(rules))
        return agent if agent.rules == rules else agent.adapt_to(rules)

    def shipped_weights(self, rules: Rules) -> str:
        return self._file(rules).stem

    def _file(self, rules: Rules) -> Path:
        return shipped_file("value", rules, self.transfer, command="selfplay")


@functools.lru_cache(maxsize=4)
def _load_shipped(path: Path) -> ValueAgent:
    return ValueAgent.from_contents(*load_agent_file(path), DEFAULT_DEPTH, seed=None)
