"""Quick opinions of positions, on any rules."""

from chain_reaction_env import Rules

from .learned import shipped
from .search import AlphaBeta, Search
from .value import ShippedValue


def quick_evaluator(rules: Rules, depth: int = 3) -> AlphaBeta:
    """The shipped `value` at `depth` where there is one, and otherwise a `search` that takes about as long."""
    if rules in shipped("value"):
        return ShippedValue(depth)
    return Search(depth + 1 if depth < 3 else None, nodes=2000)
