"""Maximum-likelihood Elo ratings (the Bradley-Terry model), with bootstrap intervals."""

from collections.abc import Mapping
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from .statistics import ELO_PER_LOGIT, expected_score

_DRAWS = 1000
Scores = Mapping[tuple[str, str], np.ndarray]  # For each pairing, the first agent's score on each opening.


class Rating(NamedTuple):
    """An Elo rating, and the ends of its 95% interval."""

    elo: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.elo:+.0f} ({self.low:+.0f} to {self.high:+.0f})"


# Ratings that are known beforehand, each either a `Rating` with an interval or an exact number.
Fixed = Mapping[str, Rating | float]


def fit(scores: Scores, fixed: Fixed, draws: int = _DRAWS) -> dict[str, Rating]:
    """Rate every agent in `scores` relative to the `fixed` ratings, and list the best first.

    If `draws` is 0, the intervals have no width.
    """
    names, elos = _plausible_ratings(scores, fixed, draws)
    lows, highs = np.quantile(elos, [0.025, 0.975], axis=0)
    rated = sorted(zip(names, elos[0].tolist(), lows.tolist(), highs.tolist(), strict=True), key=lambda row: -row[1])
    return {name: Rating(elo, min(low, elo), max(high, elo)) for name, elo, low, high in rated}


def ranks(scores: Scores) -> dict[str, tuple[int, int]]:
    """Each agent's best and worst rank at 95% confidence, found by counting the agents surely ahead and surely behind.

    Each agent is compared with all the others, so the 5% risk of error is split among those comparisons (Bonferroni).
    A few openings may agree by luck, which misleads a bootstrap. So a lead must also hold when each game is modelled
    as an independent toss of a biased coin.
    """
    beats: Any = True  # (names, names): whether the row is surely ahead of the column
    for as_coins in False, True:
        names, elos = _plausible_ratings(scores, {next(iter(scores))[0]: 0}, _DRAWS, as_coins)
        sure = NormalDist().inv_cdf(1 - 0.025 / (len(names) - 1))
        # After a sweep a lead may be arbitrarily large, so its uncertainty is measured on the lower side only. Dividing
        # the distance to the 2.5% quantile by 1.96 gives a standard error.
        leads = elos[0, :, None] - elos[0]
        lowest = np.array([np.quantile(elo[:, None] - elos, 0.025, axis=0) for elo in elos.T])
        beats &= leads > sure * np.maximum(0, leads - lowest) / 1.96
    return {name: (1 + int(beats[:, i].sum()), len(names) - int(beats[i].sum())) for i, name in enumerate(names)}


def _plausible_ratings(
    scores: Scores, fixed: Fixed, draws: int, as_coins: bool = False
) -> tuple[list[str], np.ndarray]:
    """Return the names, and their ratings as an array of shape (1 + draws, names).

    The first row is the best fit, and the other rows are draws from a Bayesian bootstrap. The pairings play the same
    openings in the same order, so a draw gives an opening the same weight in every pairing.
    Every agent is given one made-up drawn opening, spread over its pairings, so that a clean sweep has a
    finite rating.
    """
    names = sorted({name for pairing in scores for name in pairing})
    # (pairings, names): +1 for a pairing's first agent, -1 for its second, and 0 for the others.
    sides = np.array([[(name == a) - (name == b) for name in names] for a, b in scores], float)
    free = np.array([name not in fixed for name in names])
    made_up = 1 / (len(names) - 1)
    sizes = np.array([len(sample) + made_up for sample in scores.values()])
    rng = np.random.default_rng(0)
    seen = np.array([sample.sum() + made_up / 2 for sample in scores.values()]) / sizes
    weights = rng.exponential(size=(draws, max(map(len, scores.values()))))
    losses, wins = rng.gamma(made_up / 2, size=(2, len(scores), draws))
    drawn = [
        (weights[:, : len(sample)] @ sample + won) / (weights[:, : len(sample)].sum(axis=1) + won + lost)
        for sample, won, lost in zip(scores.values(), wins, losses, strict=True)
    ]
    # Model each game as a coin toss. An opening has two games, and a second made-up drawn opening is added.
    if as_coins:
        drawn = rng.beta(2 * sizes * seen + made_up, 2 * sizes * (1 - seen) + made_up, (draws, len(sizes))).T.tolist()
    means = np.vstack([seen, np.transpose(drawn)])  # (1 + draws, pairings), all fitted at once

    # Neighbours on a ladder share most of their error, so each draw moves all the fixed ratings together.
    centre, low, high = np.array([np.broadcast_to(fixed.get(name, 0), 3) for name in names], float).T
    errors = np.append(0, rng.normal(size=draws) / 1.96)[:, None]
    elos = centre + errors * np.where(errors > 0, high - centre, centre - low)
    elos[:, free] = centre[~free].mean()
    for _ in range(60):  # Newton's method, in bounded steps
        expected = expected_score(elos @ sides.T)
        slope = (sizes * (means - expected)) @ sides[:, free]
        curvature = (sides[:, free].T * (sizes * expected * (1 - expected))[:, None]) @ sides[:, free]
        step = np.linalg.solve(curvature + 1e-9 * np.eye(free.sum()), slope[..., None])[..., 0]
        elos[:, free] += ELO_PER_LOGIT * step / np.maximum(1, np.abs(step).max(axis=1, keepdims=True))
        if np.abs(step).max() < 1e-4:
            break
    return names, elos
