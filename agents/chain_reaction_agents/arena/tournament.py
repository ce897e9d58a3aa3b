"""A round robin, rated around the paper's agent."""

import functools
import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Unpack

from chain_reaction_env import AnyAgent, Book, RulesLike
from chain_reaction_env.agents.modules import module_of
from chain_reaction_env.agents.sources import is_spec
from chain_reaction_env.game.rules import as_rules
from chain_reaction_env.plumbing.checks import whole
from chain_reaction_env.plumbing.files import FilePath

from ..players.minimax import Minimax
from ..reporting import plots
from ..reporting.tables import Report, Table, duration
from ..sizing import PAPERS_AGENT
from . import ratings
from .records import Game
from .result import MatchResult
from .rounds import Entrant
from .schedule import MAX_GAMES, Conditions, Running, play

MAX_AGENTS = 40


@dataclass(frozen=True, repr=False)
class Standings(Report):
    """What `round_robin` found. `anchor` names the agent that is rated 0."""

    anchor: str
    matches: Sequence[MatchResult]

    @functools.cached_property
    def ratings(self) -> dict[str, ratings.Rating]:
        """By name, the best first."""
        return ratings.fit({match.agents: match.opening_scores for match in self.matches}, {self.anchor: ratings.ZERO})

    @functools.cached_property
    def scores(self) -> dict[tuple[str, str], float]:
        """The score of the first name against the second."""
        reverse = {(match.agents[1], match.agents[0]): 1 - match.score for match in self.matches}
        return {match.agents: match.score for match in self.matches} | reverse

    @functools.cached_property
    def forfeits(self) -> dict[str, int]:
        """By name, how many games each agent lost by a crash or an illegal move."""
        return {name: len(self._faults(name)) for name in self.ratings}

    def _faults(self, name: str) -> list[str]:
        games = (game for match in self.matches for game in match.games if game.fault)
        return [game.fault for game in games if game.agents[game.winner == 0] == name]

    def seconds_per_move(self, name: str) -> float:
        """The mean over that agent's matches."""
        times = [m.seconds_per_move[m.agents.index(name)] for m in self.matches if name in m.agents]
        return sum(times) / len(times)

    def plot(self, path: FilePath) -> None:
        """Draw the ratings and their intervals in a .png, .svg or .pdf file."""
        rows = [(name, *rating) for name, rating in self.ratings.items()]
        plots.ratings(rows, f"Ratings on {self.matches[0].rules}", path)

    def to_dict(self) -> dict[str, Any]:
        return {
            "rules": str(self.matches[0].rules),
            "anchor": self.anchor,
            "ratings": {name: rating._asdict() for name, rating in self.ratings.items()},
            "forfeits": self.forfeits,
            "matches": [match.to_dict() for match in self.matches],
        }

    def tables(self) -> Iterator[Table]:
        names = list(self.ratings)
        labels = [f"{rank}. {name}" for rank, name in enumerate(names, 1)]
        rated = [
            (label, self.ratings[name], duration(self.seconds_per_move(name)))
            for label, name in zip(labels, names, strict=True)
        ]
        yield Table(f"Ratings on {self.matches[0].rules}", ("", "Elo (95% interval)", "Time a move"), rated)
        cross = [
            (label, *("" if name == other else f"{100 * self.scores[name, other]:.0f}" for other in names))
            for label, name in zip(labels, names, strict=True)
        ]
        yield Table("Score of the row against the column, in percent", ("", *map(str, range(1, len(names) + 1))), cross)
        if rows := [
            (name, f"{count:,}, the first as {self._faults(name)[0]}") for name, count in self.forfeits.items() if count
        ]:
            yield Table("Games forfeited", (), rows)
        played = sum(len(match.games) for match in self.matches)
        distinct = sum(match.distinct_games for match in self.matches)
        yield Table(
            "Games", (), [("Played", f"{played:,}"), ("Distinct", f"{distinct:,}"), *self.matches[0].cautions()]
        )


def round_robin(
    agents: Sequence[AnyAgent] | Mapping[str, AnyAgent],
    games: int = 200,
    seed: int = 0,
    *,
    rules: RulesLike | None = None,
    book: Book | FilePath | None = None,
    part: str = "evaluation",
    **how: Unpack[Running],
) -> Standings:
    """Every pair plays `games` from the book. The paper's agent joins if it is missing, and is rated 0.

    agents: a list, or a mapping that names them. One that raises or plays an illegal move forfeits that game.
    how: `threads`, `cluster`, `record` and `progress` as in `evaluate`, and `resume=True` to keep the games
    already in `record`.
    """
    if is_spec(agents) or not isinstance(agents, Iterable) or module_of(agents) is not None:
        raise ValueError(f"a tournament takes a list of agents, and was given one: write [{agents!r:.60}, ...]")
    named = list(agents.items()) if isinstance(agents, Mapping) else [(None, agent) for agent in agents]
    whole("the number of agents", len(named), 1, MAX_AGENTS)
    entrants = [Entrant.of(agent, name) for name, agent in named]
    if rules is not None:  # before a book is made for them
        as_rules(rules).require_two_players("rating")
    if not any(map(_is_the_papers, entrants)):
        entrants.append(Entrant.of(PAPERS_AGENT))
    conditions = Conditions.of(entrants, rules, book, seed, part=part)
    conditions.rules.require_two_players("rating")
    names = [entrant.name for entrant in entrants]
    if len(names) < 2:
        raise ValueError("a tournament needs an agent besides the paper's")
    if twice := [name for name in names if names.count(name) > 1]:
        raise ValueError(f"two agents are called {twice[0]!r}: enter each once, or name them with a dict")
    pairs = list(itertools.combinations(entrants, 2))
    whole(f"games, for {len(entrants)} agents,", games, 1, MAX_GAMES // len(pairs))
    anchor = next(filter(_is_the_papers, entrants)).name
    return Standings(anchor, play_pairings(conditions, pairs, games, forfeit=True, **how))


def play_pairings(
    conditions: Conditions,
    pairs: Sequence[tuple[Entrant, Entrant]],
    games: int,
    forfeit: bool = False,
    **how: Unpack[Running],
) -> list[MatchResult]:
    by_pairing: dict[frozenset[str], list[Game]] = defaultdict(list)
    for game in play([conditions.round(pair, games, forfeit=forfeit) for pair in pairs], **how):
        by_pairing[frozenset(game.agents)].append(game)
    return [conditions.result((a, b), by_pairing[frozenset((a.name, b.name))]) for a, b in pairs]


def _is_the_papers(entrant: Entrant) -> bool:
    agent = entrant.agent
    return type(agent) is Minimax and (agent.depth, agent.heuristic, agent.ties) == (5, "cell", "random")
