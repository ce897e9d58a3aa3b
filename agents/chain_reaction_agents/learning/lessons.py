"""Which of self-play's positions are learned from."""

import numpy as np

from .experience import Experience

_LEAST, _MOST = 0.02, 0.5  # of a surprise: every position has a chance, and few are drawn twice


def evenly(window: Experience, count: int, rng: np.random.Generator) -> Experience:
    """`count` positions in a random order, and none twice before all have come."""
    return window.take(np.resize(rng.permutation(len(window.positions)), count))


def by_surprise(
    window: Experience, count: int, rng: np.random.Generator, priority: float, correction: float
) -> Experience:
    """Prioritised sampling (Schaul and others, 2016). Playing a position costs far less than learning from it.

    A position is drawn by its surprise to the power `priority`. Its weight undoes the share `correction` of that.
    """
    order = rng.permutation(len(window.positions))
    odds = np.abs(window.surprises[order], dtype=np.float64).clip(_LEAST, _MOST) ** priority
    ends = odds.cumsum()
    drawn = rng.permutation(ends.searchsorted((np.arange(count) + rng.random()) / count * ends[-1]))
    lessons, weights = window.take(order[drawn]), odds[drawn] ** -correction
    return lessons._replace(move_weights=lessons.move_weights * (weights / weights.mean())[:, None])
