"""Intervals for scores, Elo differences, and the sequential test that stops a match early.

A game starts either on the empty board or from an opening in the book (the stored list of balanced starting positions).
An opening counts as one sample, however often it was played. From the empty board, each distinct game counts as one
sample. A seat is a player's place in the order of moves, and "the first agent" is the agent that a match names first.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from chain_reaction_env.game.book import Opening

from ..records import Game

ELO_PER_LOGIT = 400 / math.log(10)  # a lead of 400 Elo means odds of 10 to 1
_DRAWS = 20_000  # how many random samples a bootstrap takes
_SPRT_BOUND = math.log(0.95 / 0.05)  # Wald's bound on the log-likelihood ratio, for 5% errors of each kind


class OpeningScores:
    """The first agent's mean score on each opening, updated as games arrive.

    An opening is included once the agent has played it from every seat.
    """

    def __init__(self) -> None:
        # The scores of the games so far, by opening and then by the first agent's seat.
        self._scores_by_seat: dict[Opening, dict[int, list[float]]] = defaultdict(dict)
        self._means: dict[Opening, float] = {}

    def add(self, games: Iterable[Game]) -> np.ndarray:
        """Add the games, ignoring any from the empty board.

        Return the mean score on each opening so far, in the order in which the openings were included.
        """
        for game in games:
            opening = game.moves[: game.opening]  # `game.opening` is the number of moves in the opening
            if opening:
                by_seat = self._scores_by_seat[opening]
                by_seat.setdefault(game.seat, []).append(game.score(game.seat))
                if len(by_seat) == game.rules.players:
                    seat_means = [sum(scores) / len(scores) for scores in by_seat.values()]
                    self._means[opening] = sum(seat_means) / len(by_seat)
        return np.fromiter(self._means.values(), float, len(self._means))


def plausible_means(
    scores: np.ndarray, losses: float, wins: float, draws: int, rng: np.random.Generator, weight: float = 1
) -> np.ndarray:
    """Draw plausible values of the mean score by a Bayesian bootstrap.

    Each draw is a mean of the scores with random weights, and a score's expected weight is `weight`. `losses` and
    `wins` are the numbers of made-up scores of 0 and of 1 to add.
    """
    values, counts = np.unique(scores, return_counts=True)
    # Each row is one draw. It has a random weight for each distinct score, and then for the made-up scores 0 and 1.
    random_weights = rng.gamma([*(weight * counts), losses, wins], size=(draws, len(values) + 2))
    return random_weights @ np.array([*values, 0, 1]) / random_weights.sum(axis=1)


def interval(scores: np.ndarray, draws: int = _DRAWS) -> tuple[float, float]:
    """A 95% interval for the mean of scores in 0..1, whatever their distribution.

    The lower end allows for one made-up loss, and the upper end for one made-up win. So the interval has a width even
    if all the scores are equal. If every score is 0 or 1, this is the Clopper-Pearson interval.
    """
    rng = np.random.default_rng(0)
    low = np.quantile(plausible_means(scores, losses=1, wins=0, draws=draws, rng=rng), 0.025)
    high = np.quantile(plausible_means(scores, losses=0, wins=1, draws=draws, rng=rng), 0.975)
    return max(0.0, float(low)), min(1.0, float(high))


def empty_board_interval(
    by_seat: Sequence[Sequence[Game]], draws: int = _DRAWS, risk: float = 0.05
) -> tuple[float, float]:
    """An interval for the first agent's score from the empty board, averaged over the seats.

    `by_seat` holds the games, grouped by that agent's seat. `risk` is the chance that the interval misses the true
    score. The method is that of `interval`, except that a repeated game does not narrow the result.
    """
    rng = np.random.default_rng(0)
    lows = [_plausible_seat_scores(games, losses=1, wins=0, draws=draws, rng=rng) for games in by_seat]
    highs = [_plausible_seat_scores(games, losses=0, wins=1, draws=draws, rng=rng) for games in by_seat]
    low = np.quantile(np.mean(lows, axis=0), risk / 2)
    high = np.quantile(np.mean(highs, axis=0), 1 - risk / 2)
    return max(0.0, float(low)), min(1.0, float(high))


def _plausible_seat_scores(
    games: Sequence[Game], losses: float, wins: float, draws: int, rng: np.random.Generator
) -> np.ndarray:
    """Draw plausible mean scores for one seat.

    Repeated games count for less. If 100 games include only 20 distinct ones, each game has the weight 20 / 100.
    """
    distinct = {game.moves for game in games}
    scores = np.array([game.score(game.seat) for game in games])
    return plausible_means(scores, losses, wins, draws, rng, weight=len(distinct) / len(games))


def elo(score: float) -> float:
    """The rating difference that predicts `score`: infinite at 0 and 1."""
    if not 1e-12 < score < 1 - 1e-12:
        return math.copysign(math.inf, score - 0.5)
    return ELO_PER_LOGIT * math.log(score / (1 - score))


def expected_score(difference: float | np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-difference / ELO_PER_LOGIT))


def sprt_verdict(scores: np.ndarray, elo0: float, elo1: float) -> str | None:
    """Wald's sequential test with 5% errors, in its normal approximation.

    `scores` holds the first agent's score on each opening. Return "H0" if that agent's lead in Elo is found to be at
    most `elo0`, "H1" if it is at least `elo1`, or None if more games are needed.
    """
    if not len(scores):
        return None
    variance = np.append(scores, [0, 1]).var()  # with one made-up loss and win, as in `interval`
    score0 = expected_score(elo0)
    score1 = expected_score(elo1)
    # The log-likelihood ratio of H1 to H0.
    evidence = len(scores) * (score1 - score0) * (2 * scores.mean() - score0 - score1) / (2 * variance)
    if abs(evidence) < _SPRT_BOUND:
        return None
    return "H1" if evidence > 0 else "H0"
