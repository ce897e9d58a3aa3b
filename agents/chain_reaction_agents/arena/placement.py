"""The shipped ladder of rated agents, and placing a new agent on it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

from chain_reaction_env import IDS, AnyAgent, Rules, RulesLike
from chain_reaction_env.agents.sources import BuiltIn
from chain_reaction_env.plumbing.checks import whole
from chain_reaction_env.plumbing.files import Format

from ..players.learned import DATA
from ..reporting.tables import Report, Table
from ..sizing import top_of_ladder
from . import ratings
from .ratings import Rating
from .result import MatchResult
from .rounds import Entrant
from .schedule import Conditions, Running, rules_for
from .tournament import play_pairings

LADDER = Format("ladder", version=1, max_megabytes=1)


def ladder_file(rules: Rules) -> Path:
    """Written by scripts/rate_ladders.py."""
    return DATA / f"ladder-{rules}.json"


def rungs(rules: Rules) -> dict[str, str]:
    """The agents that a newcomer plays: their specs, and what a placement calls them."""
    depths = range(1, top_of_ladder(rules) + 1)
    return {"random": "random"} | {"minimax" if d == 5 else f"minimax:depth={d}": f"depth {d}" for d in depths}


def ladder(rules: Rules) -> dict[str, Rating]:
    """The shipped agents' ratings by spec, the best first."""
    if rules not in IDS.values():
        raise ValueError(
            f"ladders ship for {', '.join(map(str, IDS.values()))}, not for {rules}: "
            "rate agents in a tournament, or with more than two players compare their scores"
        )
    return {spec: Rating(**rating) for spec, rating in LADDER.read_json(ladder_file(rules))["ratings"].items()}


@dataclass(frozen=True, repr=False)
class Placement(Report):
    """What `place` found."""

    name: str
    rating: Rating
    matches: Sequence[MatchResult]

    @property
    def rules(self) -> Rules:
        """Whose ladder it is on."""
        return self.matches[0].rules

    @property
    def position(self) -> str:
        """For example "between depth 2 and depth 3"."""
        names = rungs(self.rules)
        rated = [(names[spec], rating.elo) for spec, rating in ladder(self.rules).items() if spec in names]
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
            "rating": self.rating._asdict(),
            "position": self.position,
            "matches": matches,
        }

    def tables(self) -> Iterator[Table]:
        rated, played = ladder(self.rules), {m.agents[1]: (f"{m.score:.1%}", m.distinct_games) for m in self.matches}
        rows = [(spec, rating, *played.get(spec, ("", ""))) for spec, rating in rated.items()]
        rows.insert(sum(r.elo > self.rating.elo for r in rated.values()), (f"> {self.name}", self.rating, "", ""))
        yield Table(
            f"{self.name} is {self.position} on {self.rules}",
            ("", "Elo (95% interval)", "Its score", "Distinct games"),
            rows,
        )
        yield Table("Caution", (), [("its interval leaves out those of the rungs, which are wide far from 0",)])


def place(
    agent: AnyAgent,
    games: int = 200,
    seed: int = 0,
    *,
    rules: RulesLike | None = None,
    part: str = "evaluation",
    **how: Unpack[Running],
) -> Placement:
    """Rate `agent` by `games` against `random` and each depth of minimax, whose ratings are fixed.

    rules: those of a registered id. By default a trained agent's own, or else the paper's 5x5.
    how: `threads`, `cluster`, `record` and `progress`, as in `evaluate`.
    """
    newcomer = Entrant.of(agent)
    newcomer.agent.own_rules()  # a model whose rules are unknown must not be taken for one of these
    rated = ladder(rules := rules_for([newcomer.agent], rules))
    pairs = [(newcomer, Entrant.of(BuiltIn(spec), spec)) for spec in rungs(rules)]
    conditions = Conditions.of([newcomer], rules, None, seed, part=part)
    matches = play_pairings(conditions, pairs, whole("games", games, 1, 100_000), **how)
    scores = {("", match.agents[1]): match.opening_scores for match in matches}
    rating = ratings.fit(scores, {spec: rating.elo for spec, rating in rated.items()})[""]
    return Placement(newcomer.name, rating, matches)
