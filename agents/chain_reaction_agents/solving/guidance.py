"""What steers the solver: at first a shipped value network, if there is one, and then costs that it learns."""

import functools

import numpy as np

from chain_reaction_env import Positions, Rules
from chain_reaction_env.plumbing.threads import thread_map

from ..kernels import cost
from ..kernels.cost import Guides
from ..kernels.solver import MAX_PLIES
from ..players.learned import shipped
from ..players.value import ShippedValue, ValueAgent
from ..players.value_layout import Layout, ValueWeights

_SHAPES, _UNITS = ("xx/xx", ".x./xxx/.x."), 32
_RATE, _HIDDEN_RATE, _LAST_RATE = 0.3, 0.02, 1 / 30


def by_value(rules: Rules) -> Guides:
    """For the calling thread."""
    network = (ShippedValue() if rules in shipped("value") else _indifferent(rules)).network(rules)
    return Guides(network, network)


@functools.lru_cache(maxsize=8)
def _indifferent(rules: Rules) -> ValueAgent:
    layout = Layout(rules, ("x",))
    return ValueAgent(layout, layout.fresh(0, np.random.default_rng(0)))


@functools.lru_cache(maxsize=8)
def _layout(rules: Rules) -> Layout:
    return Layout(rules, _SHAPES)


class Costs:
    """The two networks of `kernels/cost.py`. Threads update them without locks."""

    def __init__(self, rules: Rules, weights: list[ValueWeights] | None = None) -> None:
        self.layout, rng = _layout(rules), np.random.default_rng(0)
        self.weights = weights or [self.layout.fresh(_UNITS, rng) for _ in Guides._fields]

    def guides(self) -> Guides:
        """For one thread."""
        return Guides(*map(self.layout.network, self.weights))

    def study(self, root: Positions, attacker: int, work: int, progress: float, seeds: np.ndarray) -> float:
        """Learn from `work` moves on a thread for each seed. The rate falls with `progress`. Return the root's cost."""
        rules, share = root.rules, 1 + (_LAST_RATE - 1) * progress

        def one_thread(seed: int) -> float:
            student = np.array([(seed, share * _RATE, share * _HIDDEN_RATE, 0)], cost.STUDENT)
            history = np.zeros(MAX_PLIES, cost.history_dtype(rules.dtype))
            lesson = cost.Lesson(student, np.zeros(rules.cells, cost.OPTION), history)
            cost.study(rules.grid, self.guides(), lesson, root.bitboards, bool(attacker == root.players[0]), work)
            return float(history["cost"][0])

        return min(list(thread_map(one_thread, seeds, len(seeds))))

    def __reduce__(self) -> tuple[type, tuple[Rules, list[ValueWeights]]]:
        return Costs, (self.layout.rules, self.weights)
