"""Every choice that depends on the size of the board. Searches take far longer where there are many moves."""

import math

from chain_reaction_env import Rules
from chain_reaction_env.agents.sources import BuiltIn
from chain_reaction_env.game.rules import MAX_SIDE

PAPERS_AGENT = BuiltIn("minimax")  # Cell, at depth 5
_CELL_STEPS_A_MINUTE = 4e7  # of `train` on one core, times the board's cells


def _by_cells(rules: Rules, choices: dict[int, int], beyond: int) -> int:
    """The first choice whose key is at least the number of cells."""
    return next((choice for cells, choice in choices.items() if rules.cells <= cells), beyond)


def _has_few_moves(rules: Rules, most_cells: int = MAX_SIDE**2) -> bool:
    """Whether players add only to their own cells, on a board of at most so many."""
    return not rules.traits.any_empty_cell and rules.cells <= most_cells


def yardstick_depth(rules: Rules) -> int:
    if rules.players == 2 and _has_few_moves(rules, 49):
        return 5
    return _by_cells(rules, {64: 3 if rules.players == 2 else 2}, 1)


def yardstick(rules: Rules) -> str:
    """A learning curve's opponent: the paper's Cell agent, or a shallower Orb where that would outlast the training."""
    depth = yardstick_depth(rules)
    return PAPERS_AGENT if depth == 5 else BuiltIn(f"minimax:depth={depth},heuristic=orb")


def curve_games(rules: Rules) -> int:
    """For the score of each point of a learning curve."""
    return 200 if rules.cells <= 64 else rating_games(rules)


def rating_games(rules: Rules) -> int:
    """For its rating, which needs deeper opponents."""
    return max(2, min(200, 200 * 25**2 // rules.cells**2))


def measures_quickly(rules: Rules) -> bool:
    """Whether such a point takes only about a second."""
    return rules.cells <= 25


def top_of_curriculum(rules: Rules) -> int:
    """The deepest minimax that `train` plays."""
    return 5 if _has_few_moves(rules, 64) else 3


def top_of_ladder(rules: Rules) -> int:
    """The deepest minimax that is rated, and that `place` plays."""
    return _by_cells(rules, {25: 9}, 7) if _has_few_moves(rules) else _by_cells(rules, {25: 7}, 6)


def top_of_curve(rules: Rules) -> int:
    """The deepest that rates a point of a learning curve. Any deeper would take much of a short run's time."""
    return _by_cells(rules, {25: 7}, 5)


def network_batch(rules: Rules) -> int:
    """The default number of games played at once, and of positions in a gradient step."""
    return _by_cells(rules, {64: 256}, 32)


def batch_on_features(rules: Rules, steps: int | None, minutes: float | None) -> int:
    """The same for PPO on features. A small budget gets small batches, or it would end after a few updates."""
    affordable = math.inf if minutes is None else minutes * _CELL_STEPS_A_MINUTE / rules.cells
    budget = min(affordable, steps or math.inf)
    # Batches and their number grow alike.
    size = max(1, budget) ** 0.5 / (4 if is_chaotic(rules) else 3)
    fitting = 2 ** round(math.log2(size))
    return min(max(fitting, 16), 4 * network_batch(rules))


def is_chaotic(rules: Rules) -> bool:
    """Whether games are long, and then turn on a few huge chains: classic rules beyond 5x5."""
    return rules.traits.any_empty_cell and rules.cells > 25


def learns_boldly(rules: Rules) -> bool:
    """Whether a value network can take large steps, and many random moves.

    Classic games are chaotic, and on large boards many groups of cells share one lookup. Both are also long, so that
    random moves add up.
    """
    return _has_few_moves(rules, 25)


def balance_depth(rules: Rules) -> int:
    """Of the search that judges a book's openings."""
    return _by_cells(rules, {64: 7}, 3) if _has_few_moves(rules) else _by_cells(rules, {25: 5, 64: 3}, 1)


def solver_horizon(rules: Rules) -> int:
    """Wins this many plies long are left to minimax."""
    return 3 if _has_few_moves(rules, 64) else 1


def instant_depth(rules: Rules) -> int:
    """The deepest search that answers the page at once."""
    if rules.players > 2:  # a paranoid search prunes little
        return _by_cells(rules, {100: 3}, 2)
    return _by_cells(rules, {100: 7}, 5) if _has_few_moves(rules) else _by_cells(rules, {25: 7, 64: 5}, 3)


def judge_depth(rules: Rules) -> int:
    """Of the search that reviews a lost game."""
    return _by_cells(rules, {25: 5, 100: 3}, 2) if _has_few_moves(rules) else _by_cells(rules, {25: 4, 64: 3}, 2)
