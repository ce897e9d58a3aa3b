"""The points of a learning curve, and the games that they come from.

A point's `score` comes from games that start at the opening book's "validation" openings. Training never uses those
openings. A point's `empty_score` comes from games that start at the empty board. Its `minutes` are processor time,
summed over all cores, and its `wall_minutes` are time by the clock.
"""

import math

from chain_reaction_env import AnyAgent, Rules
from chain_reaction_env.plumbing.checks import within

from ...arena.matches.match import evaluate
from ...arena.matches.result import MatchResult
from ...arena.ratings.elo_model import Rating
from ...arena.studies.placement import quick_rating
from ...plumbing.clock import Elapsed, working_time
from ...reporting.tables import Table
from ...sizing import curve_games, rating_games, yardstick

Point = dict[str, float]
_TRIAL_GAMES = 4  # how many games `expected_seconds` plays to make its estimate
SCORE_KEYS = "score", "low", "high"
EMPTY_KEYS = "empty_score", "empty_low", "empty_high"
ELO_KEYS = "elo", "elo_low", "elo_high"
# A point stores each measure under three keys: the value, and the low and high ends of its confidence interval.
MEASURES = {"score": SCORE_KEYS, "empty_score": EMPTY_KEYS, "elo": ELO_KEYS}


def play_for_point(agent: AnyAgent, rules: Rules, games: int | None, threads: int | None) -> tuple[MatchResult, Rating]:
    """Play the games for one point: a match against the standard opponent (`yardstick`), and games for a rating.

    The match and the rating each take about `games` games. If `games` is None, the rules decide the number.
    """
    if games is None:
        games = curve_games(rules)
        for_rating = min(games, rating_games(rules))
    else:
        for_rating = games
    match = evaluate(
        agent, yardstick(rules), games, rules=rules, part="validation", empty_games=games // 2, threads=threads
    )
    return match, quick_rating(agent, rules, games=for_rating, threads=threads)


def expected_seconds(agent: AnyAgent, rules: Rules, threads: int) -> float:
    """Estimate how many seconds `play_for_point()` would take, by timing a few games."""
    started = working_time()
    evaluate(agent, yardstick(rules), _TRIAL_GAMES, rules=rules, part="validation", empty_games=0, threads=threads)
    # The factor 2 allows for the rating games as well as the match.
    return (working_time() - started) * 2 * curve_games(rules) / _TRIAL_GAMES


def point_of(match: MatchResult, rating: Rating | None, steps: int, elapsed: Elapsed) -> Point:
    point = {"minutes": elapsed.processor / 60, "wall_minutes": elapsed.wall / 60, "steps": steps}
    point |= zip(SCORE_KEYS, (match.score, *match.interval), strict=True)
    if not math.isnan(match.empty_score):
        point |= zip(EMPTY_KEYS, (match.empty_score, *match.empty_interval), strict=True)
    if rating:
        point |= zip(ELO_KEYS, rating, strict=True)
    return point


def check_points(points: list[Point]) -> list[Point]:
    """Validate points that were read from a file. The file may come from an older release."""
    return list(map(_check_point, points))


def _check_point(stored: Point) -> Point:
    stored = {"wall_minutes": stored["minutes"]} | stored  # Files up to release 0.3.0 lack "wall_minutes".
    point = {key: within(key, stored[key], 0, 2**62) for key in ("minutes", "wall_minutes", "steps", *SCORE_KEYS)}
    if "elo" in stored:
        point |= {key: within(key, stored[key], -1e6, 1e6) for key in ELO_KEYS}
    if "empty_score" in stored:
        point |= {key: within(key, stored[key], 0, 1) for key in EMPTY_KEYS}
    return point


def table_of(title: str, points: list[Point], elo_name: str) -> Table:
    def row(point: Point) -> tuple[str, ...]:
        empty = f"{point['empty_score']:.1%}" if "empty_score" in point else ""
        elo = f"{point['elo']:+.0f}" if "elo" in point else ""
        return f"{point['steps']:,.0f}", f"{point['minutes']:.2f}", f"{point['score']:.1%}", empty, elo

    header = "Steps", "Core-minutes", "Score", "From the empty board", elo_name
    return Table(title, header, list(map(row, points)))
