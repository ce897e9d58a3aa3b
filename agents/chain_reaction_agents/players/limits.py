"""Limits on the depth of a search."""

import functools
import math

from chain_reaction_env import Rules

MAX_DEPTH = 20
_MAX_POSITIONS = 1e11  # a search of this many positions takes hours for one move


@functools.lru_cache(maxsize=64)
def deepest(rules: Rules) -> int:
    """The greatest depth at which a search could still finish under these rules.

    Even with perfect move ordering, alpha-beta visits branching ** (depth / 2) positions, where `branching` is the
    number of legal moves. That number is estimated as the number of cells. In the `paper` variant it is half as many,
    because a player may move only on their own cells.
    """
    branching = rules.cells if rules.traits.any_empty_cell else rules.cells / 2
    return min(MAX_DEPTH, int(2 * math.log(_MAX_POSITIONS, branching)))


def check_depth(depth: int, rules: Rules) -> None:
    if depth > 8 and depth > deepest(rules):  # `deepest` is never below 8, so shallow searches can skip calling it
        raise ValueError(f"a search of depth {depth} would never finish on {rules}: choose 1 to {deepest(rules)}")
