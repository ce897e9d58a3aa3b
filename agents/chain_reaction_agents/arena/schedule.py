"""Which games a match consists of, and playing them while keeping what is finished."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypedDict

import numpy as np

from chain_reaction_env import AgentError, BatchAgent, Book, Rules, RulesLike
from chain_reaction_env.agents.base import UnfitAgent
from chain_reaction_env.game.book import PARTS, Opening
from chain_reaction_env.game.rules import as_rules
from chain_reaction_env.plumbing.checks import one_of, valid_seed, whole
from chain_reaction_env.plumbing.files import FilePath

from ..reporting.progress import progress_bar
from .exposure import exposure
from .openings import book_for
from .records import Game, append_games, recording
from .result import MatchResult
from .rounds import Entrant, Fixture, Round
from .workers import play_rounds

MAX_GAMES = 1_000_000


class Running(TypedDict, total=False):
    """Where games are played and kept: see `evaluate`. With `resume`, those already in `record` stay."""

    threads: int | None
    cluster: str | None
    record: FilePath | None
    resume: bool
    progress: bool


class MatchError(AgentError):
    """An agent failed. `games` holds the games that were finished."""

    games: Sequence[Game] = ()


class _UnfitEntrant(MatchError, UnfitAgent):
    pass


class ClusterError(MatchError, ConnectionError):
    """The cluster failed."""


@dataclass(frozen=True)
class Conditions:
    """What all the matches of one call share."""

    book: Book
    part: str
    openings: Sequence[Opening]
    seed: int
    max_moves: int

    @property
    def rules(self) -> Rules:
        return self.book.rules

    @classmethod
    def of(
        cls,
        entrants: Sequence[Entrant],
        rules: RulesLike | None,
        book: Book | FilePath | None,
        seed: int,
        max_moves: int | None = None,
        part: str = "evaluation",
    ) -> "Conditions":
        """Without `rules`, those of the book or of a trained agent, or else the paper's. All must play them."""
        if book is not None and not isinstance(book, Book):
            book = Book.load(book)
        rules = rules_for([entrant.agent for entrant in entrants], book.rules if book and not rules else rules)
        book = book or book_for(rules)
        if book.rules != rules:
            raise ValueError(f"the book is for {book.rules}, but the match is played on {rules}")
        max_moves = rules.max_moves if max_moves is None else whole("max_moves", max_moves, 1, 100_000)
        openings = book.openings(part := one_of("part", part, PARTS))
        order = np.random.default_rng(valid_seed(seed)).permutation(len(openings))
        return cls(book, part, [openings[i] for i in order], int(seed), max_moves)

    def result(
        self, entrants: tuple[Entrant, Entrant], games: Sequence[Game], sprt: tuple[float, float] | None = None
    ) -> MatchResult:
        met = exposure(self.book) if self.part == "evaluation" else None
        return MatchResult((entrants[0].name, entrants[1].name), self.rules, self.seed, games, sprt, self.part, met)

    def round(
        self,
        entrants: tuple[Entrant, Entrant],
        games: int,
        from_book: bool = True,
        forfeit: bool = False,
        paired: bool = True,
    ) -> Round:
        """If `paired`, each opening is played from every seat in turn, and `games` is rounded up to that."""
        repeats = self.rules.players if paired else 1
        games += -games % repeats
        openings = self.openings if from_book else [()]
        seeds = np.random.SeedSequence([self.seed, from_book]).generate_state(games, np.uint64).tolist()
        fixtures = [Fixture(n, openings[n // repeats % len(openings)], seeds[n]) for n in range(games)]
        return Round(entrants, self.rules, self.max_moves, self.seed, forfeit, fixtures)


def rules_for(agents: Sequence[BatchAgent], rules: RulesLike | None) -> Rules:
    """The given rules, or the agents' own, or the paper's. ValueError unless every agent can play them."""
    if rules is None:
        rules = next(filter(None, [agent.own_rules() for agent in agents]), Rules.paper())
    rules = as_rules(rules)
    for agent in agents:
        agent.check_rules(rules)
    return rules


def play(
    rounds: Sequence[Round],
    *,
    threads: int | None = None,
    cluster: str | None = None,
    record: FilePath | None = None,
    resume: bool = False,
    progress: bool = False,
    decided: Callable[[list[Game]], bool] = lambda games: False,
) -> list[Game]:
    """Play until the rounds run out, or `decided` by the latest games. `resume` keeps the games in `record`."""
    total = sum(len(round_.fixtures) for round_ in rounds)
    with recording(record, resume) as games, progress_bar(progress) as show:
        outcomes = play_rounds(_unplayed(rounds, games, record), threads, cluster)
        try:
            for finished, failure in outcomes:
                if record and finished:
                    append_games(finished, record)
                games += finished
                show(len(games) / total, f"{len(games):,} of {total:,} games")
                if failure:
                    raise failure
                if decided(finished):
                    break
        except (AgentError, ConnectionError) as failure:
            kept = f". The {len(games)} finished games are in {record}" if record and games else ""
            kind = _UnfitEntrant if isinstance(failure, UnfitAgent) else MatchError
            error = (kind if isinstance(failure, AgentError) else ClusterError)(f"{failure}{kept}")
            error.games = games
            raise error from failure
        finally:
            outcomes.close()
    return games


def _unplayed(rounds: Sequence[Round], games: list[Game], record: FilePath | None) -> Sequence[Round]:
    if not games:
        return rounds

    def key(game: Game) -> tuple[object, ...]:
        return game.rules, game.seed, game.agents, game.fingerprints, game.number, game.moves[: game.opening]

    def size(some: Sequence[Round]) -> int:
        return sum(len(round_.fixtures) for round_ in some)

    played = set(map(key, games))
    left = [r._replace(fixtures=[f for f in r.fixtures if key(r.unplayed(f)) not in played]) for r in rounds]
    if size(rounds) - size(left) != len(games):
        raise ValueError(
            f"{record} holds games from other settings: resume with the same agents, in the same order and "
            "with their files unchanged, the same rules, book and seed, and no fewer games"
        )
    return [round_ for round_ in left if round_.fixtures]
