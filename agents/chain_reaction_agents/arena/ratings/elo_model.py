"""Maximum-likelihood Elo ratings (the Bradley-Terry model), with bootstrap intervals.

A pairing is two agents that played a match. An opening is a game's first moves. A pairing plays each opening twice,
with the agents swapping sides. To see how uncertain the ratings are, the bootstrap fits them many times, each time with
random weights on the openings. Each set of random weights is called a draw. The word never means a tied game here.
"""

from collections.abc import Mapping
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from .statistics import ELO_PER_LOGIT, expected_score

_DRAWS = 1000
Scores = Mapping[tuple[str, str], np.ndarray]  # For each pairing, the first agent's score on each opening.
# Repeated games count for less. If a pairing's 100 games include only 20 distinct ones, its "distinct share" is 0.2,
# and each of its scores gets that weight. A pairing that is not listed has a share of 1.
DistinctShares = Mapping[tuple[str, str], float]


class Rating(NamedTuple):
    """An Elo rating, and the ends of its 95% interval."""

    elo: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.elo:+.0f} ({self.low:+.0f} to {self.high:+.0f})"


# Ratings that are known beforehand, each either a `Rating` with an interval or an exact number.
Fixed = Mapping[str, Rating | float]


def fit(scores: Scores, fixed: Fixed, draws: int = _DRAWS, distinct: DistinctShares | None = None) -> dict[str, Rating]:
    """Rate every agent in `scores` relative to the `fixed` ratings, and list the best first.

    If `draws` is 0, the intervals have no width.
    """
    names, elos = _plausible_ratings(scores, distinct or {}, fixed, draws)
    lows, highs = np.quantile(elos, [0.025, 0.975], axis=0)
    best_fit = elos[0]
    rows = zip(names, best_fit.tolist(), lows.tolist(), highs.tolist(), strict=True)
    rated = sorted(rows, key=lambda row: -row[1])
    return {name: Rating(elo, min(low, elo), max(high, elo)) for name, elo, low, high in rated}


def ranks(scores: Scores, distinct: DistinctShares | None = None) -> dict[str, tuple[int, int]]:
    """Each agent's best and worst rank at 95% confidence.

    For example, if 2 of 10 agents are surely ahead of an agent and 3 are surely behind it, its rank is from 3 to 7.
    Each agent is compared with all the others, so the 5% risk of error is split among those comparisons (Bonferroni).

    One agent is surely ahead of another only if two models agree. The first is the bootstrap, which finds too little
    spread if a few openings all give the same score by luck. The second model treats each game as an independent toss
    of a biased coin.
    """
    beats: Any = True  # (names, names): whether the row is surely ahead of the column
    for as_coins in False, True:
        any_agent = next(iter(scores))[0]  # only differences matter here, so any agent may be fixed at 0
        names, elos = _plausible_ratings(scores, distinct or {}, {any_agent: 0}, _DRAWS, as_coins)
        # A lead is sure if it exceeds this many standard errors.
        z_needed = NormalDist().inv_cdf(1 - 0.025 / (len(names) - 1))
        leads = elos[0, :, None] - elos[0]  # (names, names): the row's lead over the column, in the best fit
        # (names, names): each lead's 2.5% quantile over the draws. A lead's standard error is (lead - quantile) / 1.96.
        # The upper quantile is not used, because the lead of an agent that won every game may be arbitrarily large.
        low_leads = np.array([np.quantile(agent_elos[:, None] - elos, 0.025, axis=0) for agent_elos in elos.T])
        beats &= leads > z_needed * np.maximum(0, leads - low_leads) / 1.96
    agents_ahead = beats.sum(axis=0)
    agents_behind = beats.sum(axis=1)
    return {name: (1 + int(agents_ahead[i]), len(names) - int(agents_behind[i])) for i, name in enumerate(names)}


def _plausible_ratings(
    scores: Scores, distinct: DistinctShares, fixed: Fixed, draws: int, as_coins: bool = False
) -> tuple[list[str], np.ndarray]:
    """Return the names, and their ratings as an array of shape (1 + draws, names).

    The first row is the best fit, and the other rows are draws from a Bayesian bootstrap. The pairings play the same
    openings in the same order, so a draw gives an opening the same weight in every pairing. With `as_coins`, the draws
    come instead from a model in which every game is an independent toss of a biased coin.

    An agent that won or lost every game would have an infinite rating. So every agent is given one made-up opening with
    a score of one half. If the agent has four opponents, each of its pairings gets a quarter of that opening.
    """
    names = sorted({name for pairing in scores for name in pairing})
    # (pairings, names): +1 for a pairing's first agent, -1 for its second, and 0 for the others.
    signs = np.array([[(name == a) - (name == b) for name in names] for a, b in scores], float)
    is_fitted = np.array([name not in fixed for name in names])  # whose ratings are to be fitted
    made_up_share = 1 / (len(names) - 1)  # each pairing's share of the made-up opening
    distinct_shares = np.array([distinct.get(pairing, 1) for pairing in scores])
    # Each pairing's number of openings, discounted for repeated games, plus its share of the made-up opening.
    sample_sizes = distinct_shares * [len(sample) for sample in scores.values()] + made_up_share
    rng = np.random.default_rng(0)
    # Each pairing's mean score, including its share of the made-up opening.
    totals = distinct_shares * [sample.sum() for sample in scores.values()]
    observed = (totals + made_up_share / 2) / sample_sizes
    # Each draw takes a weighted mean of each pairing's scores. `weights` (draws, openings) is for the real openings.
    # The made-up opening counts as half a loss and half a win, and each half has a random weight of its own.
    weights = rng.exponential(size=(draws, max(map(len, scores.values()))))
    loss_weights, win_weights = rng.gamma(made_up_share / 2, size=(2, len(scores), draws))
    drawn = []  # (pairings, draws)
    for sample, share, win, loss in zip(scores.values(), distinct_shares, win_weights, loss_weights, strict=True):
        own_weights = weights[:, : len(sample)]
        if share < 1:  # some games were repeats, so use weights whose mean is `share` instead of 1
            own_weights = rng.gamma(share, size=own_weights.shape)
        drawn.append((own_weights @ sample + win) / (own_weights.sum(axis=1) + win + loss))
    if as_coins:
        # Draw each pairing's score from Beta(games won, games lost). The factor 2 turns openings into games.
        # Adding `made_up_share` to both counts gives each agent a second made-up opening.
        games_won = 2 * sample_sizes * observed + made_up_share
        games_lost = 2 * sample_sizes * (1 - observed) + made_up_share
        drawn = rng.beta(games_won, games_lost, (draws, len(sample_sizes))).T.tolist()
    means = np.vstack([observed, np.transpose(drawn)])  # (1 + draws, pairings), all fitted at once

    # The fixed ratings are uncertain too. Agents of similar strength tend to be misrated in the same direction, so each
    # draw shifts all the fixed ratings together. For an exact rating, centre = low = high.
    centre, low, high = np.array([np.broadcast_to(fixed.get(name, 0), 3) for name in names], float).T
    # A shift of -1 moves a rating to `low`, and a shift of 1 moves it to `high`. Row 0, the best fit, is not shifted.
    shifts = np.append(0, rng.normal(size=draws) / 1.96)[:, None]  # (1 + draws, 1)
    elos = centre + shifts * np.where(shifts > 0, high - centre, centre - low)
    elos[:, is_fitted] = centre[~is_fitted].mean()  # the starting point for the ratings that are to be fitted
    # Maximise the log-likelihood by Newton's method. A step is in logits (about 174 Elo each), and is capped at 1.
    for _ in range(60):
        expected = expected_score(elos @ signs.T)  # (1 + draws, pairings)
        # For each row of `elos`, `slope` is the gradient in the fitted ratings, and `curvature` is minus the Hessian.
        slope = (sample_sizes * (means - expected)) @ signs[:, is_fitted]
        variances = sample_sizes * expected * (1 - expected)  # of each pairing's total score
        curvature = (signs[:, is_fitted].T * variances[:, None]) @ signs[:, is_fitted]
        ridge = 1e-9 * np.eye(is_fitted.sum())  # keeps the matrix invertible
        step = np.linalg.solve(curvature + ridge, slope[..., None])[..., 0]
        elos[:, is_fitted] += ELO_PER_LOGIT * step / np.maximum(1, np.abs(step).max(axis=1, keepdims=True))
        if np.abs(step).max() < 1e-4:
            break
    return names, elos
