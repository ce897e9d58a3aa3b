"""Intervals for groups of agents, where each agent comes from one training seed and all play the same openings.

A group's mean is uncertain for two reasons: other seeds would give other agents, and other openings would give other
scores. Each reason gives a margin of error. Independent margins a and b combine as sqrt(a**2 + b**2), which is
`math.hypot(a, b)`.

The margin for the seeds comes from Student's t, with each group's own degrees of freedom (Banerjee, 1960). This method
is safe even with two or three seeds, however much their scores vary. Welch's test and the bootstrap are not.
"""

import functools
import itertools
import math
from collections.abc import Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from ..records import Game
from .elo_model import Rating
from .statistics import empty_board_interval, interval

GamesBySeat = Sequence[Sequence[Game]]  # an agent's games, grouped by whether it moved first, second and so on

RISK = 0.05  # the chance that an interval misses the true value
_STEPS = 200_000  # the number of steps in the numerical integral of `students_t`


class Estimate(NamedTuple):
    """A mean, and the two ends of its 95% interval."""

    mean: float
    low: float
    high: float


@functools.cache
def students_t(degrees: int, risk: float) -> float:
    """The value that |t| exceeds with probability `risk`, in Student's distribution with `degrees` degrees of freedom.

    With t = sqrt(degrees) * tan(angle), the density of `angle` is proportional to cos(angle)^(degrees - 1). This
    function integrates that density numerically.
    """
    edges = np.linspace(0, math.pi / 2, _STEPS + 1)
    midpoints = (edges[:-1] + edges[1:]) / 2
    integral = np.cumsum(np.cos(midpoints) ** (degrees - 1))
    angle = np.interp((1 - risk) * integral[-1], integral, edges[1:])
    return math.sqrt(degrees) * math.tan(angle)


def group_mean(scores: np.ndarray) -> Estimate:
    """A group's mean score and its interval. `scores` has the shape (seeds, openings), with values in 0..1."""
    mean = float(scores.mean())
    if len(scores) < 2:
        return Estimate(mean, 0.0, 1.0)  # one seed cannot show how much seeds vary
    seed_margin = _margin_of_seeds(scores, RISK)
    by_opening = scores.mean(axis=0).round(3)  # rounded, since resampling is quicker with few distinct values
    openings_low, openings_high = interval(by_opening)
    low = mean - math.hypot(seed_margin, mean - openings_low)
    high = mean + math.hypot(seed_margin, openings_high - mean)
    return Estimate(mean, max(0.0, low), min(1.0, high))


def difference(first: np.ndarray, second: np.ndarray, comparisons: int) -> Estimate:
    """The first group's lead over the second. Each array holds a group's scores, with the shape (seeds, openings).

    `comparisons` is how many such leads are reported. Each interval is widened by Bonferroni's rule, so that there is
    95% confidence in all of them at once.
    """
    leads = first.mean(axis=0) - second.mean(axis=0)  # for each opening
    mean = float(leads.mean())
    if min(len(first), len(second)) < 2:
        return Estimate(mean, -1.0, 1.0)
    risk = RISK / comparisons
    # Add two made-up leads, one outright win for each group, so that the spread is never 0.
    spread = np.append(leads, [-1, 1]).std()
    opening_margin = NormalDist().inv_cdf(1 - risk / 2) * spread / math.sqrt(len(leads))
    margin = math.hypot(_margin_of_seeds(first, risk), _margin_of_seeds(second, risk), opening_margin)
    return Estimate(mean, max(-1.0, mean - margin), min(1.0, mean + margin))


def empty_board_mean(seeds: Sequence[GamesBySeat], risk: float = RISK) -> Estimate:
    """A group's mean score and its interval, from each seed's games from the empty board.

    Several of these games may be identical. The copies do not narrow the interval.
    """
    by_seed = np.array([[_mean_score(games) for games in by_seat] for by_seat in seeds])  # (seeds, seats)
    mean = float(by_seed.mean())
    if len(seeds) < 2:
        return Estimate(mean, 0.0, 1.0)
    # Pool the games of all the seeds, still grouped by seat.
    seats = zip(*seeds, strict=True)  # for each seat, one list of games from each seed
    pooled = [list(itertools.chain.from_iterable(game_lists)) for game_lists in seats]
    pooled_low, pooled_high = empty_board_interval(pooled, risk=risk)
    seed_margin = _margin_of_seeds(by_seed, risk)
    low = mean - math.hypot(seed_margin, mean - pooled_low)
    high = mean + math.hypot(seed_margin, pooled_high - mean)
    return Estimate(mean, max(0.0, low), min(1.0, high))


def empty_board_difference(first: Sequence[GamesBySeat], second: Sequence[GamesBySeat], comparisons: int) -> Estimate:
    """The first group's lead from the empty board.

    These games cannot be compared opening by opening. So each group gets its own interval, and the two are combined.
    """
    ours = empty_board_mean(first, RISK / comparisons)
    theirs = empty_board_mean(second, RISK / comparisons)
    mean = ours.mean - theirs.mean
    if min(len(first), len(second)) < 2:
        return Estimate(mean, -1.0, 1.0)
    low = mean - math.hypot(ours.mean - ours.low, theirs.high - theirs.mean)
    high = mean + math.hypot(ours.high - ours.mean, theirs.mean - theirs.low)
    return Estimate(mean, low, high)


def mean_rating(ratings: Sequence[Rating]) -> Estimate:
    """The mean of the seeds' ratings, and its interval.

    Each rating's own interval comes from the choice of openings and from the opponents' ratings. Those are the same for
    every seed, so more seeds do not narrow it. The seeds' intervals are therefore averaged, and the average is then
    widened by the margin for the seeds.
    """
    elos, lows, highs = np.transpose(ratings)
    mean = float(elos.mean())
    seed_margin = _margin_of_seeds(elos[:, None], RISK) if len(ratings) > 1 else 0
    low = mean - math.hypot(seed_margin, mean - lows.mean())
    high = mean + math.hypot(seed_margin, highs.mean() - mean)
    return Estimate(mean, low, high)


def _mean_score(games: Sequence[Game]) -> float:
    return sum(game.score(game.seat) for game in games) / len(games)


def _margin_of_seeds(scores: np.ndarray, risk: float) -> float:
    """The half-width of Student's interval for the mean over the seeds. `scores` has one row for each seed."""
    seeds = len(scores)
    return students_t(seeds - 1, risk) * float(scores.mean(axis=1).std(ddof=1)) / math.sqrt(seeds)
