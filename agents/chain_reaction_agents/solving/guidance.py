"""The networks that guide the solver's search.

The "attacker" is the player whose win is to be proved, and the other player is the defender. A position's "cost" is
log(size of the attacker's proof from that position).

At first the guide is a shipped value network, which estimates the mover's odds of winning. Later, the solver trains
networks that estimate the cost. These cost networks start from the value network's weights.
"""

import functools

import numpy as np

from chain_reaction_env import Positions, Rules
from chain_reaction_env.plumbing.threads import thread_map

from ..kernels import cost
from ..kernels.cost import Guides
from ..kernels.solver import MAX_PLIES
from ..learning_rates import linear_decay
from ..players.value import ShippedValue, ValueAgent
from ..players.value_layout import Layout, ValueWeights

_SHAPES = ("xx/xx", ".x./xxx/.x.")  # the groups of cells that a cost network reads: a 2x2 square and a plus sign
_EVEN_COST = 2.0  # a cost network's initial output for a position with even odds
_COST_PER_LOG_ODDS = 0.15  # how much that initial output changes for each unit of log-odds
_RATE = 0.1  # the learning rate of the lookup tables
_HIDDEN_RATE = 0.007  # the learning rate of the hidden layer


def value_guides(rules: Rules) -> Guides:
    """Return guides that use the shipped value network. Only the calling thread may use these guides."""
    network = _value_agent_for(rules).network(rules)
    return Guides(attacking=network, defending=network)


def _value_agent_for(rules: Rules) -> ValueAgent:
    return ShippedValue(transfer=True).agent_for(rules)


@functools.lru_cache(maxsize=8)
def _layout(rules: Rules) -> Layout:
    return Layout(rules, _SHAPES)


class Costs:
    """The two cost networks of `kernels/cost.py`: one for the attacker's turns, and one for the defender's.

    All threads share the weights, and update them without locks.
    """

    def __init__(self, rules: Rules, weights: list[ValueWeights] | None = None) -> None:
        self.layout = _layout(rules)
        if weights is None:  # until the networks are trained, assume that a likelier win is cheaper to prove
            value_agent = _value_agent_for(rules)
            value_weights = self.layout.borrow(value_agent.layout, value_agent.weights)  # copied into this layout
            # Good odds for the mover lower the cost on the attacker's turn, and raise it on the defender's turn.
            attacking = value_weights.rescaled(slope=-_COST_PER_LOG_ODDS, offset=_EVEN_COST)
            defending = value_weights.rescaled(slope=_COST_PER_LOG_ODDS, offset=_EVEN_COST)
            weights = [attacking, defending]
        self.weights = weights

    def guides(self) -> Guides:
        """Return guides that share these weights, for use by one thread."""
        return Guides(*map(self.layout.network, self.weights))

    def study(self, root: Positions, attacker: int, work: int, progress: float, seeds: np.ndarray) -> float:
        """Train the networks on games that start from the one position in `root`. Return the root's estimated cost.

        One thread runs for each seed, and evaluates `work` moves. The result is the lowest of the threads' estimates.
        The learning rate falls as `progress` goes from 0 to 1.
        """
        rules = root.rules
        rate_factor = linear_decay(progress, last=1 / 30)

        def one_thread(seed: int) -> float:
            # `student` holds this thread's settings and counters. Its fields are rng, rate, hidden_rate and work.
            student = np.array([(seed, rate_factor * _RATE, rate_factor * _HIDDEN_RATE, 0)], cost.STUDENT)
            history = np.zeros(MAX_PLIES, cost.history_dtype(rules.dtype))
            space = cost.Workspace(student, np.zeros(rules.cells, cost.OPTION), history)
            attacking = bool(attacker == root.players[0])
            cost.study(rules.grid, self.guides(), space, root.bitboards, attacking, work)
            return float(history["cost"][0])  # every game starts at the root, so this is the root's latest cost

        return min(list(thread_map(one_thread, seeds, len(seeds))))

    def __reduce__(self) -> tuple[type, tuple[Rules, list[ValueWeights]]]:
        return Costs, (self.layout.rules, self.weights)
