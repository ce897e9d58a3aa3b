"""Quick opinions of positions, on any rules."""

from chain_reaction_env import Rules

from .learned import ships_for
from .search import AlphaBeta, Search
from .value import ShippedValue

_FEWEST_CELLS = 20


def value_is_stronger(rules: Rules) -> bool:
    """Whether the shipped `value` judges better than `search`, which sees far ahead on the smallest boards."""
    return ships_for("value", rules) and rules.cells >= _FEWEST_CELLS


def quick_evaluator(rules: Rules, depth: int = 3) -> AlphaBeta:
    """The shipped `value` at `depth` where it is the stronger, and otherwise a `search` that takes about as long."""
    if value_is_stronger(rules):
        return ShippedValue(depth)
    return Search(depth + 1 if depth < 3 else None, nodes=2000)
