"""`review`: why an agent lost its games.

A move is blamed either by the solver or by the judge. The solver gives a proof. The judge, an agent that searches
ahead, gives only an opinion. A seat is a player's number, and seat 0 moves first.
"""

import functools
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from chain_reaction_env import __version__
from chain_reaction_env.plumbing.checks import whole
from chain_reaction_env.plumbing.paths import FilePath
from chain_reaction_env.plumbing.threads import MAX_THREADS, cores, thread_map
from chain_reaction_env.plumbing.wording import argument

from ...reporting.progress import progress_bar
from ...reporting.tables import Report, Table
from ..matches.result import MatchResult
from ..records import Game, read_games
from .losses import SOLVER, Loss, Mistake
from .mistakes import explain_loss, judge_for

# A position's phase depends on how full the board is: under a third, under two thirds, or more.
PHASES = "opening", "middle game", "endgame"
_COSTLIEST_LISTED = 10  # how many of the costliest mistakes the summary lists
_UNBLAMED_LISTED = 3  # the summary also lists this many losses in which no move is to blame
_MISTAKES_PICTURED = 3  # how many mistakes a notebook shows as pictures, below the summary


@dataclass(frozen=True, repr=False)
class Review(Report, Sequence[Mistake]):
    """The result of `review`: a sequence with a `Mistake` for each loss that can be blamed on one move.

    It prints as a summary.

    Attributes:
        agent: The name of the agent that was reviewed.
        games: All the games that `review` was given.
        played: How many of them the agent played.
        losses: How many it lost, including forfeits and repeated games.
        explained: A `Loss` for each lost game, even if no move is to blame. Forfeits and repeated games are left out.
    """

    agent: str
    games: Sequence[Game]
    played: int
    losses: int
    explained: Sequence[Loss]

    def __len__(self) -> int:
        return len(self.mistakes)

    def __getitem__(self, which: Any) -> Any:
        return self.mistakes[which]

    @functools.cached_property
    def mistakes(self) -> list[Mistake]:
        """The move that lost each game. Games with no move to blame are left out."""
        return [loss.mistake for loss in self.explained if loss.mistake]

    @property
    def by_phase(self) -> dict[str, int]:
        """How many of the mistakes were made in each phase of the game."""
        counts = Counter(map(_phase, self.mistakes))
        return {phase: counts[phase] for phase in PHASES}

    def to_dict(self) -> dict[str, Any]:
        """The review as plain data, ready for `json.dumps`."""
        numbers = self._game_numbers()
        mistakes = [{"game": numbers[id(mistake.game)]} | mistake.facts() for mistake in self.mistakes]
        unblamed = [{"game": numbers[id(loss.game)]} | loss.facts() for loss in self.explained if not loss.mistake]
        return {
            "agent": self.agent,
            "package_version": __version__,
            "losses": self.losses,
            "by_phase": self.by_phase,
            "mistakes": mistakes,
            "unblamed": unblamed,
        }

    def tables(self) -> Iterator[Table]:
        unblamed = [loss for loss in self.explained if not loss.mistake]
        hopeless = sum(not loss.had_a_chance for loss in unblamed)
        others = {
            "With no chance at any move": hopeless,
            "With no single move to blame": len(unblamed) - hopeless,
            "By forfeit, or as a repeat of another game": self.losses - len(self.explained),
        }
        rows = [(f"By a move in the {phase}", f"{count:,}") for phase, count in self.by_phase.items()]
        rows += [(label, f"{count:,}") for label, count in others.items() if count]
        yield Table(f"{self.agent} lost {self.losses:,} of {self.played:,} games", (), rows)
        if self.mistakes:
            yield self._table_of_costliest()
        if unblamed:
            numbers = self._game_numbers()
            rows = [(f"Game {numbers[id(loss.game)]}", str(loss)) for loss in unblamed[:_UNBLAMED_LISTED]]
            yield Table("The first games with no move to blame", (), rows)

    def _table_of_costliest(self) -> Table:
        numbers = self._game_numbers()
        # `before` is the chance of winning with the better move, and `after` is the chance with the move played. The
        # largest drop has the most negative key, so it comes first.
        costliest = sorted(self.mistakes, key=lambda mistake: mistake.after - mistake.before)[:_COSTLIEST_LISTED]
        rows = []
        for mistake in costliest:
            is_proof = mistake.judge == SOLVER
            after = "proven lost" if mistake.proven else f"{mistake.after:.0%}"
            before = "proven won" if is_proof else f"{mistake.before:.0%}"
            basis = "proof, by the solver" if is_proof else f"opinion of {mistake.judge}"
            number = numbers[id(mistake.game)]
            rows.append((number, mistake.player, mistake.ply, mistake.played, after, mistake.better, before, basis))
        header = "Game", "Player", "Ply", "Played", "Win chance (played)", "Better", "Win chance (better)", "Basis"
        return Table("The costliest moves", header, rows)

    def _game_numbers(self) -> dict[int, int]:
        """Each game's number, keyed by `id(game)`. The numbers count from 1, as in the command `replay`."""
        return {id(game): number for number, game in enumerate(self.games, 1)}

    def _repr_html_(self) -> str:
        pictures = "".join(mistake._repr_html_() for mistake in self.mistakes[:_MISTAKES_PICTURED])
        return super()._repr_html_() + pictures


def review(
    games: MatchResult | Game | Iterable[Game] | FilePath,
    agent: str | None = None,
    *,
    threads: int | None = None,
    progress: bool = False,
) -> Review:
    """For each game that an agent lost, find the move that lost it. The solver proves this where it can.

    Args:
        games: A result of `evaluate`, the path of a record, or one or more games. The rules must be for two players.
        agent: The name of the agent to review. By default it is the agent that was named first in the match. If there
            is only one game, the default is its loser.
        threads: How many games are reviewed at once. By default one for each core.
        progress: Whether to show a progress bar.

    Returns:
        A sequence of mistakes, which prints as a summary.

    Example:
        >>> from chain_reaction_agents import Game
        >>> from chain_reaction_env import Rules
        >>> game = Game.of(Rules.paper(), ["ann", "bob"], [6, 7, 6])
        >>> review(game)[0].played
        7
    """
    games = _games_of(games)
    judges = {rules: judge_for(rules) for rules in {game.rules for game in games}}
    names = sorted({name for game in games for name in game.agents})
    if agent is not None and agent not in names:
        raise ValueError(
            f"{agent!r} played none of these games: give {argument('agent')} one of {', '.join(map(repr, names))}"
        )
    threads = cores() if threads is None else whole("threads", threads, 1, MAX_THREADS)

    played = [game for game in games if agent is None or agent in game.agents]
    seats = [_reviewed_seat(game, agent, is_only_game=len(games) == 1) for game in played]
    lost = [game for game, seat in zip(played, seats, strict=True) if game.winner == (1 - seat)]
    distinct: dict[object, Game] = {}  # the lost games, leaving out forfeits and repeats
    for game in lost:
        if not game.fault:
            distinct.setdefault((game.rules, game.moves, game.opening), game)

    def explain(game: Game) -> Loss:
        return explain_loss(game, judges[game.rules])

    explained: list[Loss] = []
    with progress_bar(progress) as show:
        for loss in thread_map(explain, list(distinct.values()), threads):
            explained.append(loss)
            show(len(explained) / len(distinct), f"{len(explained):,} of {len(distinct):,} lost games")
    reviewed = {game.agents[seat] for game, seat in zip(played, seats, strict=True)}
    name = reviewed.pop() if len(reviewed) == 1 else "The first agent of each match"
    return Review(name, games, played=len(played), losses=len(lost), explained=explained)


def _games_of(given: Any) -> list[Game]:
    if isinstance(given, str | os.PathLike):
        return read_games(given)
    if isinstance(given, Game):
        return [given]
    games = given.games if isinstance(given, MatchResult) else given
    games = list(games) if isinstance(games, Iterable) else [games]
    for game in games:
        if not isinstance(game, Game):
            raise ValueError(f"review takes the result of `evaluate`, a record's path or games, not {game!r:.60}")
    return games


def _reviewed_seat(game: Game, agent: str | None, is_only_game: bool) -> int:
    """The seat to review in this game.

    If both players have the name `agent`, the name is ignored.
    """
    if agent is not None and game.agents.count(agent) == 1:
        return game.agents.index(agent)
    if is_only_game and game.winner is not None:
        return 1 - game.winner
    return game.seat  # the seat of the agent that was named first in the match


def _phase(mistake: Mistake) -> str:
    room = (mistake.game.rules.critical_mass - 1).sum()  # the most orbs that the board holds without an explosion
    thirds_filled = int(len(PHASES) * mistake.state.orbs.sum() / room)
    return PHASES[min(thirds_filled, len(PHASES) - 1)]
