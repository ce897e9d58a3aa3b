"""Choosing the games of a match, playing them, and keeping the finished games.

An entrant is an agent that takes part. A round is a list of games between two entrants, and a fixture is one planned
game. Games start from the empty board or from a book, which is a list of balanced openings in three parts: training,
validation and evaluation.
"""

import contextlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypedDict, Unpack

import numpy as np

from chain_reaction_env import AgentError, BatchAgent, Book, Rules, RulesLike
from chain_reaction_env.agents.errors import UnfitAgent
from chain_reaction_env.game.book import PARTS, Opening
from chain_reaction_env.game.rules import as_rules
from chain_reaction_env.plumbing.checks import one_of, valid_seed, whole
from chain_reaction_env.plumbing.paths import FilePath

from ...plumbing.outputs import Output
from ...reporting.progress import progress_bar
from ..records import Game
from ..referee.entrants import Entrant
from .exposure import exposure
from .openings import book_for
from .result import EMPTY, MatchResult
from .rounds import PIECE_SIZE, Fixture, Round
from .scorebook import Scorebook
from .workers import Workers

MAX_GAMES = 1_000_000


class PlayOptions(TypedDict, total=False):
    """Options for where games are played and recorded. With `resume`, the games already in `record` are kept."""

    threads: int | None
    cluster: str | None
    record: Output | None
    resume: bool
    progress: bool


class MatchError(AgentError):
    """An agent has failed during a match. The error's `games` attribute holds the games finished by then.

    Args:
        message: What went wrong, with the agent's name and the position.
        cause: The cause in a word, as in `AgentError`.

    Example:
        >>> from chain_reaction_agents import evaluate
        >>> try:
        ...     evaluate(lambda observation, mask: 99)
        ... except MatchError as error:
        ...     print(len(error.games))
        0
    """

    games: Sequence[Game] = ()


class UnfitEntrant(MatchError, UnfitAgent):
    """An agent's answers have the wrong form. A match raises this in place of `UnfitAgent`."""


class ClusterError(MatchError, ConnectionError):
    """The cluster failed."""


@dataclass(frozen=True)
class Conditions:
    """The settings of a match. All the matches of a tournament share them."""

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
        start: str = "balanced",
    ) -> "Conditions":
        """Check the settings, and shuffle the openings by `seed`.

        If `rules` is None, the book's rules are used. If there is no book either, `rules_for` chooses the rules. Every
        entrant must be able to play them.
        """
        if book is not None and not isinstance(book, Book):
            book = Book.load(book)
        if book and not rules:
            rules = book.rules
        rules = rules_for([entrant.agent for entrant in entrants], rules)
        starts_empty = one_of("start", start, ("balanced", "empty")) == "empty"
        if not book:
            book = Book(rules, seed=0, training=(), evaluation=()) if starts_empty else book_for(rules)
        if book.rules != rules:
            raise ValueError(f"the book is for {book.rules}, but the match is played on {rules}")
        max_moves = rules.max_moves if max_moves is None else whole("max_moves", max_moves, 1, 100_000)
        if starts_empty:
            return cls(book, part=EMPTY, openings=[()], seed=valid_seed(seed), max_moves=max_moves)
        part = one_of("part", part, PARTS)
        openings = book.openings(part)
        order = np.random.default_rng(valid_seed(seed)).permutation(len(openings))
        return cls(book, part, openings=[openings[i] for i in order], seed=int(seed), max_moves=max_moves)

    def result(
        self, entrants: tuple[Entrant, Entrant], games: Sequence[Game], sprt: tuple[float, float] | None = None
    ) -> MatchResult:
        """The result of the match in which these entrants played `games`."""
        share_reached_in_training = exposure(self.book) if self.part == "evaluation" else None
        names = (entrants[0].name, entrants[1].name)
        agent = entrants[0].agent
        return MatchResult(
            names,
            self.rules,
            self.seed,
            games,
            sprt,
            self.part,
            met=share_reached_in_training,
            observation=agent.observes(),
            weights=(agent.shipped_weights(self.rules), entrants[1].agent.shipped_weights(self.rules)),
            trained_without_opponent=agent.trained_without_opponent,
            # This flag adds a hint on speed to the report. The hint suits only policies, which have an observation.
            one_game_at_a_time=agent.games_at_once == 1 and agent.observes() is not None,
        )

    def round(
        self,
        entrants: tuple[Entrant, Entrant],
        games: int,
        from_book: bool = True,
        forfeit: bool = False,
        paired: bool = True,
        pairing: int = 0,
    ) -> Round:
        """Plan a round of `games` games between the two entrants.

        If `paired`, the first entrant plays each opening from every seat, so `games` is rounded up to a multiple of the
        number of players.

        `pairing` is this match's index in a tournament. Each index gets its own random seeds. Otherwise, matches
        between similar agents would all repeat the same luck.
        """
        repeats = self.rules.players if paired else 1
        games += (-games) % repeats  # round up
        openings = self.openings if from_book else [()]  # an opening with no moves is the empty board
        spawn_key = [pairing] if pairing else []  # pairing 0 gets the same seeds as a match outside a tournament
        # `from_book` is part of the seed, so that games from the book and from the empty board get different seeds.
        seed_sequence = np.random.SeedSequence([self.seed, from_book], spawn_key=spawn_key)
        seeds = seed_sequence.generate_state(games, np.uint64).tolist()
        fixtures = [Fixture(n, openings[(n // repeats) % len(openings)], seeds[n]) for n in range(games)]
        return Round(entrants, self.rules, self.max_moves, self.seed, forfeit, fixtures)


def rules_for(agents: Sequence[BatchAgent], rules: RulesLike | None) -> Rules:
    """Choose the rules for these agents, and raise ValueError unless every agent can play them.

    If `rules` is None, use the `own_rules()` of the first agent that has any, or else paper 5x5.
    """
    if rules is None:
        rules = next(filter(None, [agent.own_rules() for agent in agents]), Rules.paper())
    rules = as_rules(rules)
    for agent in agents:
        agent.check_rules(rules)
    return rules


class Schedule(contextlib.ExitStack):
    """Plays some or all of `rounds`, over one or more calls of `play`, and keeps the finished games.

    Use it in a `with` block.
    """

    def __init__(
        self,
        rounds: Sequence[Round],
        expected: int | None = None,
        *,
        threads: int | None = None,
        cluster: str | None = None,
        record: Output | None = None,
        resume: bool = False,
        progress: bool = False,
    ) -> None:
        """`expected` is the number of games that will be played, if that is not all the games of `rounds`."""
        super().__init__()
        self._rounds = rounds
        self._record = record
        self._total = expected or sum(len(round_.fixtures) for round_ in rounds)
        with contextlib.ExitStack() as stack:
            # `Workers` checks its arguments, so it is created before the record is touched.
            self._workers = Workers(threads, cluster, self._keep_games, eager=record is not None)
            self.scorebook = stack.enter_context(Scorebook(rounds, record, resume))
            self._show_progress = stack.enter_context(progress_bar(progress))
            stack.enter_context(self._workers)
            self.push(stack.pop_all())  # nothing has failed, so keep these contexts open until the schedule is closed

    def play(
        self, rounds: Sequence[Round], should_stop: Callable[[list[Game]], bool] = lambda games: False
    ) -> list[Game]:
        """Play the rounds, and return their games in order.

        Play stops early if `should_stop` returns True for the latest group of games.
        """
        outcomes = self._workers.play([piece for round_ in rounds for piece in self._remaining_rounds(round_)])
        played = []
        try:
            with contextlib.closing(outcomes):
                for finished, failure in outcomes:
                    self._keep_games(finished)
                    played += finished
                    if failure:
                        raise failure
                    if should_stop(finished):
                        self.scorebook.keep_only(played)  # Drop any later games that happened to finish early.
                        return played
        except (AgentError, ConnectionError) as failure:
            games = self.scorebook.games_of(self._rounds)
            note = f". The {len(games)} finished games are in {self._record.path}" if self._record and games else ""
            error_class: type[MatchError]
            if isinstance(failure, UnfitAgent):
                error_class = UnfitEntrant
            elif isinstance(failure, AgentError):
                error_class = MatchError
            else:
                error_class = ClusterError
            error = error_class(f"{failure}{note}")
            error.games = games
            self.scorebook.keep_only(games)
            raise error from failure
        return self.scorebook.games_of(rounds)

    def _keep_games(self, games: Iterable[Game]) -> None:
        self.scorebook.add(games)
        self._show_progress(len(self.scorebook) / self._total, f"{len(self.scorebook):,} of {self._total:,} games")

    def _remaining_rounds(self, round_: Round) -> list[Round]:
        """The games of the round that remain to be played, as smaller rounds.

        A round is played in pieces of PIECE_SIZE games. An agent with its own random generator is seeded once for each
        piece. Its moves in one game then depend on the piece's other games, so with such an agent an incomplete piece
        is played again in full.
        """
        if not len(self.scorebook):
            return [round_]
        has_own_generator = any(entrant.has_own_generator for entrant in round_.entrants)
        if has_own_generator:
            return [piece for piece in round_.split(PIECE_SIZE) if not all(self.scorebook.look_up(piece))]
        games = self.scorebook.look_up(round_)
        unplayed = [fixture for fixture, game in zip(round_.fixtures, games, strict=True) if not game]
        return [round_._replace(fixtures=unplayed)] if unplayed else []


def play(
    rounds: Sequence[Round],
    should_stop: Callable[[list[Game]], bool] = lambda games: False,
    **options: Unpack[PlayOptions],
) -> list[Game]:
    """Play all the rounds with a new `Schedule`, and return their games."""
    with Schedule(rounds, **options) as schedule:
        return schedule.play(rounds, should_stop)
