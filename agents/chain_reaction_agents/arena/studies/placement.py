"""`place`: finding an agent's Elo rating by playing it against agents whose ratings are known.

Those agents are called rungs, and a ladder lists them by strength. The package ships a ladder for each of its four
environment ids. A rung is named by its spec, such as "minimax:depth=3". The games start from the opening book, which is
a list of balanced positions.
"""

import functools
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np

from chain_reaction_env import AnyAgent, Rules, RulesLike
from chain_reaction_env.agents.sources import BuiltIn
from chain_reaction_env.plumbing.checks import one_of, whole
from chain_reaction_env.plumbing.paths import FilePath

from ...reporting.tables import Report, Table
from ...sizing import rating_games, top_of_curve, yardstick, yardstick_depth
from ..matches.result import MatchResult
from ..matches.schedule import Conditions, PlayOptions, Schedule, rules_for
from ..matches.tournament import play_pairings
from ..ratings import elo_model
from ..ratings.elo_model import Rating
from ..ratings.ladder import has_ladder, ladder, rungs
from ..records import claim_record
from ..referee.entrants import MEGABYTES, Entrant, Referee

_SHORT_MATCHES = 3  # these find the agent's rough level
_FULL_MATCHES = 3  # these follow the short matches
# The first estimate of an agent's Elo. It is low because most new agents are weak, and weak rungs are quick to play.
_FIRST_GUESS = -700


@dataclass(frozen=True, repr=False)
class Placement(Report):
    """The result of `place`: an agent's rating, and the matches that it comes from."""

    name: str
    rating: Rating
    # In each match, `agents[0]` is the agent and `agents[1]` is a rung. Shared settings are read from `matches[0]`.
    matches: Sequence[MatchResult]

    @property
    def rules(self) -> Rules:
        """The rules of the ladder on which the agent was rated."""
        return self.matches[0].rules

    @property
    def forfeits(self) -> int:
        """How many games the agent lost by a crash, or by a late or illegal move."""
        return sum(match.forfeits[0] for match in self.matches)

    @property
    def position(self) -> str:
        """The agent's place on the ladder in words, such as "between depth 2 and depth 3"."""
        names = rungs(self.rules)
        rated = [(names[spec], rating.elo) for spec, rating in ladder(self.rules).items() if spec in names]
        # `rated` has the best rung first, so the nearest rungs are `above[-1]` and `below[0]`.
        above = [name for name, elo in rated if elo > self.rating.elo]
        below = [name for name, elo in rated if elo <= self.rating.elo]
        if above and below:
            return f"between {below[0]} and {above[-1]}"
        return f"above {below[0]}" if below else f"below {above[-1]}"

    def to_dict(self) -> dict[str, Any]:
        matches = [match.to_dict() for match in self.matches]
        return {
            "agent": self.name,
            "rules": str(self.rules),
            "package_version": self.matches[0].package_version,
            "rating": self.rating._asdict(),
            "position": self.position,
            "observation": self.matches[0].observation,
            "forfeits": self.forfeits,
            "matches": matches,
        }

    def tables(self) -> Iterator[Table]:
        rated = ladder(self.rules)
        played = {match.agents[1]: (f"{match.score:.1%}", match.distinct_games) for match in self.matches}
        rows = [(spec, rating, *played.get(spec, ("", ""))) for spec, rating in rated.items()]
        stronger_count = sum(rating.elo > self.rating.elo for rating in rated.values())
        rows.insert(stronger_count, (f"> {self.name}", self.rating, "", ""))
        yield Table(
            f"{self.name} is {self.position} on {self.rules}",
            ("", "Elo (95% interval)", "Its score", "Distinct games"),
            rows,
        )
        facts = [("Observes", self.matches[0].shown)]
        if self.forfeits:
            played_games = sum(len(match.games) for match in self.matches)
            facts.append(("Forfeits", f"{self.forfeits:,} of {played_games:,} games, which count as losses"))
        yield Table("Games", (), facts + self.matches[0].cautions())


def place(
    agent: AnyAgent,
    games: int = 200,
    seed: int = 0,
    *,
    rules: RulesLike | None = None,
    part: str = "evaluation",
    forfeit: bool = False,
    move_seconds: float | None = None,
    megabytes: float = MEGABYTES,
    threads: int | None = None,
    cluster: str | None = None,
    record: FilePath | None = None,
    resume: bool = False,
    overwrite: bool = False,
    progress: bool = False,
) -> Placement:
    """Rate an agent in Elo, on the ladder for one of the four environment ids.

    The ladder is a list of opponents with known ratings, called rungs. A few short matches give a rough rating. The
    agent then plays the three rungs nearest to that rating.

    Args:
        agent: Any agent: a spec such as "minimax:depth=3", a path, a module, a model, a function or an object.
        games: How many games it plays against each of the three rungs.
        seed: Fixes the choice of openings and every random move.
        rules: One of the four environment ids. By default a trained agent's own rules, or else paper 5x5.
        part: Which openings of the book are played. Tune on "validation" or "training", and keep "evaluation" for the
            figure that you report.
        forfeit: Whether an agent that crashes or plays an illegal move loses that game. If false, the failure raises
            `MatchError`.
        move_seconds: A time limit for each move. If it is set, a late move or any other failure loses the game.
        megabytes: The memory that an agent in a `.py` file may use. This limit applies only with `move_seconds`.
        threads: How many threads play. By default one for each core.
        cluster: The address of a Dask scheduler, to play there instead.
        record: A new JSON Lines file, to which each game is added as it ends.
        resume: Whether to keep the games that are already in `record`, and play only the others.
        overwrite: Whether an earlier record may be replaced.
        progress: Whether to show a progress bar.

    Returns:
        The rating and the matches behind it. It prints as a table.

    Example:
        >>> place("random", games=20).rating.elo < -2000
        True
    """
    forfeit = one_of("forfeit", forfeit, (False, True)) or move_seconds is not None
    with claim_record(record, overwrite, resume) as output, Referee(move_seconds, megabytes, record) as referee:
        [newcomer] = referee.make_match_entrants([agent], resumable=record is not None)
        # This call is only a check. It raises ValueError if it is unclear which rules a model was trained on.
        newcomer.agent.own_rules()
        rules = rules_for([newcomer.agent], rules or newcomer.declared_rules)
        ladder(rules)  # raises ValueError if these rules have no ladder
        conditions = Conditions.of([newcomer], rules, book=None, seed=seed, part=part)
        options = PlayOptions(threads=threads, cluster=cluster, record=output, resume=resume, progress=progress)
        return _place(newcomer, conditions, rated_rungs(rules), games, forfeit, **options)


def quick_rating(
    agent: AnyAgent, rules: Rules, seed: int = 0, games: int | None = None, threads: int | None = None
) -> Rating:
    """A quick rating for a learning curve. About `games` games are played, from the validation openings.

    Unlike `place`, it also works on rules that have no shipped ladder.
    """
    newcomer = Entrant.of(agent)
    rung_ratings = rated_rungs(rules, top=top_of_curve(rules))
    conditions = Conditions.of([newcomer], rules, book=None, seed=seed, part="validation")
    games_per_rung = max(2, (games or rating_games(rules)) // _FULL_MATCHES)
    return _place(newcomer, conditions, rung_ratings, games_per_rung, threads=threads).rating


def find_level(rung_ratings: Mapping[str, Rating], games: int, play: Callable[[str, int], np.ndarray]) -> Rating:
    """Rate an agent by repeatedly playing the rung nearest to the current estimate of its rating.

    `play(rung, games)` plays a match and returns the agent's score in each opening.
    """
    newcomer = ""  # the agent's name for `elo_model.fit`, which must differ from every rung's name
    scores = dict[tuple[str, str], np.ndarray]()
    estimate = float(_FIRST_GUESS)
    # The short matches come first, and then the full ones. A full match replaces a short one against the same rung.
    stages = [(_games_per_short_match(games), _SHORT_MATCHES), (games, _FULL_MATCHES)]
    for games_per_match, match_count in stages:
        unplayed = dict(rung_ratings)
        for _ in range(min(match_count, len(unplayed))):
            rung = min(unplayed, key=lambda spec: abs(unplayed[spec].elo - estimate))
            del unplayed[rung]
            scores[newcomer, rung] = play(rung, games_per_match)
            ratings = elo_model.fit(scores, rung_ratings, draws=0)  # draws=0 skips computing the intervals
            estimate = ratings[newcomer].elo
    return elo_model.fit(scores, rung_ratings)[newcomer]


@functools.lru_cache(maxsize=8)
def rated_rungs(rules: Rules, top: int | None = None) -> dict[str, Rating]:
    """The rungs for these rules, with their ratings. `top` limits the minimax depth on a shipped ladder.

    If no ladder is shipped, the rungs are rated now, by a match between each rung and the next. The highest rung is
    then `yardstick(rules)`, the opponent that learning curves are measured against, and its rating is fixed at 0.
    """
    if has_ladder(rules):
        return {spec: ladder(rules)[spec] for spec in rungs(rules, top)}
    lower_rungs = list(rungs(rules, yardstick_depth(rules)))[:-1]
    specs = [*lower_rungs, yardstick(rules)]
    entrants = [Entrant.of(BuiltIn(spec), name=spec) for spec in specs]
    conditions = Conditions.of(entrants, rules, book=None, seed=0, part="validation")
    neighbours = list(itertools.pairwise(entrants))
    matches = play_pairings(conditions, neighbours, games=rating_games(rules), threads=1)
    return elo_model.fit({match.agents: match.opening_scores for match in matches}, fixed={specs[-1]: 0})


def _games_per_short_match(games: int) -> int:
    return min(games, max(10, games // 10))


def _place(
    newcomer: Entrant,
    conditions: Conditions,
    rung_ratings: Mapping[str, Rating],
    games: int,
    forfeit: bool = False,
    **options: Unpack[PlayOptions],
) -> Placement:
    games = whole("games", games, 1, 100_000)
    # Each rung is given the agent's time and memory limits, so that every game's record shows those limits. A record
    # takes its limits from the player in seat 0, who may be the rung.
    pairs = {}
    for spec in rung_ratings:
        opponent = Entrant.of(BuiltIn(spec), name=spec)._replace(limits=newcomer.limits)
        pairs[spec] = newcomer, opponent
    matches: dict[str, MatchResult] = {}

    def play(rung: str, size: int) -> np.ndarray:
        played = schedule.play([conditions.round(pairs[rung], size, forfeit=forfeit)])
        matches[rung] = conditions.result(pairs[rung], played)
        return matches[rung].opening_scores

    # The schedule must know every game that may be played, although only a few of the rungs will be chosen.
    possible = [conditions.round(pair, games) for pair in pairs.values()]
    expected_games = _SHORT_MATCHES * _games_per_short_match(games) + _FULL_MATCHES * games
    with Schedule(possible, expected_games, **options) as schedule:
        rating = find_level(rung_ratings, games, play)
    return Placement(newcomer.name, rating, [matches[spec] for spec in rung_ratings if spec in matches])
