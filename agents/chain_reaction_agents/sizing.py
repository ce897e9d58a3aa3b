"""All the settings that depend on the board's size. Size matters because more legal moves make searches far slower.

A depth is a number of plies, where a ply is one move by one player. A learning curve records an agent's strength at
several points of its training. Strength is measured as an Elo rating, or as a score against one fixed opponent, the
"yardstick".
"""

import math

from chain_reaction_env import Rules
from chain_reaction_env.agents.sources import BuiltIn
from chain_reaction_env.game.rules import MAX_SIDE

PAPERS_AGENT = BuiltIn("minimax")  # the paper's Cell agent: minimax at depth 5, which scores a leaf by counting cells
# The speed of `train` on one core: steps per minute = _CELL_STEPS_A_MINUTE / rules.cells, roughly.
_CELL_STEPS_A_MINUTE = 4e7


def _by_cells(rules: Rules, choices: dict[int, int], beyond: int) -> int:
    """Choose a value by the board's size. `choices` maps a limit on cells to a value, and larger boards get `beyond`.

    For example, `_by_cells(rules, {25: 5, 64: 3}, beyond=1)` is 5 for up to 25 cells, 3 for up to 64, and otherwise 1.
    """
    return next((choice for cells, choice in choices.items() if rules.cells <= cells), beyond)


def _has_few_moves(rules: Rules, max_cells: int = MAX_SIDE**2) -> bool:
    """Whether these rules allow few legal moves, and the board has at most `max_cells` cells.

    The paper's rules allow few, because after the first move a player may play only on their own cells.
    """
    return not rules.traits.any_empty_cell and rules.cells <= max_cells


def yardstick_depth(rules: Rules) -> int:
    """The search depth of the `yardstick` opponent."""
    if rules.players == 2 and _has_few_moves(rules, max_cells=49):
        return 5
    on_small_boards = 3 if rules.players == 2 else 2
    return _by_cells(rules, {64: on_small_boards}, beyond=1)


def yardstick(rules: Rules) -> str:
    """The opponent that a learning curve is measured against, as a spec such as "minimax".

    This is the paper's Cell agent, unless games against Cell would take longer than the training itself. In that case
    the opponent is a shallower minimax that counts orbs.
    """
    depth = yardstick_depth(rules)
    return PAPERS_AGENT if depth == 5 else BuiltIn(f"minimax:depth={depth},heuristic=orb")


def curve_games(rules: Rules) -> int:
    """The number of games that measure the score at each point of a learning curve."""
    return 200 if rules.cells <= 64 else rating_games(rules)


def rating_games(rules: Rules) -> int:
    """The number of games that measure the rating at each point of a learning curve.

    A rating needs opponents that search deeply, and those are slow on large boards. So above 25 cells, a board with
    twice the cells gets a quarter of the games.
    """
    return max(2, min(200, 200 * 25**2 // rules.cells**2))


def measures_quickly(rules: Rules) -> bool:
    """Whether measuring one point of a learning curve takes only about a second."""
    return rules.cells <= 25


def top_of_curriculum(rules: Rules) -> int:
    """The search depth of the strongest minimax opponent that `train` plays against."""
    return 5 if _has_few_moves(rules, max_cells=64) else 3


def top_of_ladder(rules: Rules) -> int:
    """The search depth of the strongest minimax agent in the ladder.

    The ladder is the list of built-in agents with known ratings. The function `place` rates a new agent by playing it
    against them.
    """
    if _has_few_moves(rules):
        return _by_cells(rules, {25: 9}, beyond=7)
    return _by_cells(rules, {25: 7}, beyond=6)


def top_of_curve(rules: Rules) -> int:
    """The depth limit for minimax opponents when a rating is measured for a learning curve.

    A deeper opponent would greatly slow a short run.
    """
    return _by_cells(rules, {25: 7}, beyond=5)


def network_batch(rules: Rules) -> int:
    """The default batch size. It is both the number of games at once and the number of positions in a gradient step."""
    return _by_cells(rules, {64: 256}, beyond=32)


def batch_on_features(rules: Rules, steps: int | None, minutes: float | None) -> int:
    """The batch size for PPO on the "features" observations, given a budget in steps, in minutes or in both.

    A small budget gets small batches, since otherwise the run would end after a few updates.
    """
    steps_in_time = math.inf if minutes is None else minutes * _CELL_STEPS_A_MINUTE / rules.cells
    budget_in_steps = min(steps_in_time, steps or math.inf)
    # With the square root, 4 times the budget gives twice as many batches, each twice as large.
    size = max(1, budget_in_steps) ** 0.5 / (4 if is_chaotic(rules) else 3)
    nearest_power_of_two = 2 ** round(math.log2(size))
    return min(max(nearest_power_of_two, 16), 4 * network_batch(rules))


def is_chaotic(rules: Rules) -> bool:
    """Whether games are long and are decided by a few huge chain reactions, as in classic games above 25 cells."""
    return rules.traits.any_empty_cell and rules.cells > 25


def allows_large_steps(rules: Rules) -> bool:
    """Whether a value network can train with large gradient steps and many random moves.

    Large steps do not suit classic games, where chain reactions make results hard to predict. Nor do they suit large
    boards, where many groups of cells share each of the network's lookup tables. In both cases games are also long, so
    at a high rate of exploration, each game would have too many random moves.
    """
    return _has_few_moves(rules, max_cells=25)


def balance_depth(rules: Rules) -> int:
    """The depth of the search that judges whether an opening (a position from which games start) is balanced."""
    if _has_few_moves(rules):
        return _by_cells(rules, {64: 7}, beyond=3)
    return _by_cells(rules, {25: 5, 64: 3}, beyond=1)


def solver_horizon(rules: Rules) -> int:
    """The depth of the plain minimax search with which the solver finds short wins."""
    return 3 if _has_few_moves(rules, max_cells=64) else 1


def instant_depth(rules: Rules) -> int:
    """The greatest search depth at which an agent still answers the web page at once."""
    if rules.players > 2:  # the search for three or more players prunes few moves, so it is slower
        return _by_cells(rules, {100: 3}, beyond=2)
    if _has_few_moves(rules):
        return _by_cells(rules, {100: 7}, beyond=5)
    return _by_cells(rules, {25: 7, 64: 5}, beyond=3)


def judge_depth(rules: Rules) -> int:
    """The depth of the search that reviews a lost game."""
    if _has_few_moves(rules):
        return _by_cells(rules, {25: 5, 100: 3}, beyond=2)
    return _by_cells(rules, {25: 4, 64: 3}, beyond=2)
