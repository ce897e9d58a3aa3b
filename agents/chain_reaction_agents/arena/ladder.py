"""The shipped ladder of rated agents, and placing a new agent on it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Unpack

from chain_reaction_env import AnyAgent, Rules
from chain_reaction_env.plumbing.checks import whole
from chain_reaction_env.plumbing.files import Format

from ..players.learned import DATA
from ..reporting.tables import Report, Table
from . import ratings
from .ratings import Rating
from .result import MatchResult
from .rounds import Entrant
from .schedule import Conditions, Running
from .tournament import play_pairings

LADDER = Format("ladder", version=1, max_megabytes=1)
LADDER_FILE = DATA / "ladder.json"  # written by scripts/rate_baselines.py
RULES = Rules.paper()
RUNGS = {"random": "random"} | {"minimax" if d == 5 else f"minimax:depth={d}": f"depth {d}" for d in range(1, 10)}


def ladder() -> dict[str, Rating]:
    """The shipped agents' ratings on paper 5x5 by spec, the best first."""
    return {spec: Rating(**rating) for spec, rating in LADDER.read_json(LADDER_FILE)["ratings"].items()}


@dataclass(frozen=True, repr=False)
class Placement(Report):
    """What `place` found."""

    name: str
    rating: Rating
    matches: Sequence[MatchResult]

    @property
    def position(self) -> str:
        """For example "between depth 2 and depth 3"."""
        rungs = [(RUNGS[spec], rating.elo) for spec, rating in ladder().items() if spec in RUNGS]
        above = [name for name, elo in rungs if elo > self.rating.elo]
        below = [name for name, elo in rungs if elo <= self.rating.elo]
        if above and below:
            return f"between {below[0]} and {above[-1]}"
        return f"above {below[0]}" if below else f"below {above[-1]}"

    def to_dict(self) -> dict[str, Any]:
        matches = [match.to_dict() for match in self.matches]
        return {"agent": self.name, "rating": self.rating._asdict(), "position": self.position, "matches": matches}

    def tables(self) -> Iterator[Table]:
        played = {m.agents[1]: (f"{m.score:.1%}", m.distinct_games) for m in self.matches}
        rows = [(spec, rating, *played.get(spec, ("", ""))) for spec, rating in ladder().items()]
        rows.insert(sum(r.elo > self.rating.elo for r in ladder().values()), (f"> {self.name}", self.rating, "", ""))
        yield Table(f"{self.name} is {self.position}", ("", "Elo (95% interval)", "Its score", "Distinct games"), rows)


def place(
    agent: AnyAgent, games: int = 200, seed: int = 0, *, part: str = "evaluation", **how: Unpack[Running]
) -> Placement:
    """Rate `agent` on paper 5x5 by `games` against `random` and each depth of minimax, whose ratings are fixed.

    how: `threads`, `cluster`, `record` and `progress`, as in `evaluate`.
    """
    newcomer = Entrant.of(agent)
    newcomer.agent.own_rules()  # a model whose rules are unknown must not be taken for one of these
    pairs = [(newcomer, Entrant.of(spec)) for spec in RUNGS]
    conditions = Conditions.of([newcomer], RULES, None, seed, part=part)
    matches = play_pairings(conditions, pairs, whole("games", games, 1, 100_000), **how)
    scores = {("", match.agents[1]): match.opening_scores for match in matches}
    rating = ratings.fit(scores, {spec: rating.elo for spec, rating in ladder().items()})[""]
    return Placement(newcomer.name, rating, matches)
