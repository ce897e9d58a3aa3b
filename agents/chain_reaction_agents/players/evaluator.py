"""Choosing an agent that evaluates positions quickly under any rules.

The choice is between two built-in agents, which both use alpha-beta search. The agent `value` scores the leaves with a
learned network, and the agent `search` scores them with a hand-written heuristic.
"""

from chain_reaction_env import Rules

from .learned import ships_for
from .search import AlphaBeta, Search
from .value import ShippedValue

_FEWEST_CELLS = 20  # on a smaller board, `search` sees far enough ahead to be the better choice


def value_is_stronger(rules: Rules) -> bool:
    """Whether the shipped `value` agent plays these rules, and evaluates better than the `search` agent."""
    return ships_for("value", rules) and rules.cells >= _FEWEST_CELLS


def quick_evaluator(rules: Rules, depth: int = 3) -> AlphaBeta:
    """Return the `value` agent at `depth` if `value_is_stronger(rules)`, or else a `search` agent of similar speed."""
    if value_is_stronger(rules):
        return ShippedValue(depth)
    search_depth = depth + 1 if depth < 3 else None  # with None, only the budget of nodes limits the search
    return Search(search_depth, nodes=2000)
