"""The result of a match, from its first agent's point of view.

Most games start from the *book*, a list of openings that lead to balanced mid-game positions. `Game.opening`
is the number of moves that came from the book, so it is 0 for a game from the empty board. A *seat* is a player's place
in the turn order, and `Game.seat` is the first agent's seat.
"""

import functools
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from chain_reaction_env import Rules, __version__
from chain_reaction_env.game.book import caution
from chain_reaction_env.plumbing.paths import FilePath

from ...reporting.tables import Report, Table, duration
from ..game_tables import save_csv
from ..ratings import statistics
from ..records import Game
from . import hints

SEATS = "first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth"
ORDINALS = "1st", "2nd", "3rd", "4th", "5th", "6th", "7th", "8th"
EMPTY = "empty"  # used instead of a book part's name when every game starts from the empty board
_NOTES_ON_PAPERS_AGENTS = {
    "minimax": "the paper's Cell agent, at depth 5. Its Orb agent is minimax:heuristic=orb",
    "minimax:heuristic=orb": "the paper's Orb agent, at depth 5. Its Cell agent is minimax",
}


class Tally(NamedTuple):
    """The first agent's games in one seat."""

    wins: int
    losses: int
    truncations: int
    distinct: int  # the number of different move sequences among these games
    mean_plies: float
    places: tuple[int, ...]  # how often the agent came first, second and so on

    @classmethod
    def of(cls, games: Sequence[Game], players: int) -> "Tally":
        """Count the games. Being knocked out is a loss, even if the game goes on and is later truncated."""
        counts = Counter(game.place(game.seat) for game in games)
        places = tuple(counts[place] for place in range(players))
        distinct = len({game.moves for game in games})
        mean_plies = sum(len(game.moves) for game in games) / max(1, len(games))
        wins = places[0]
        losses = sum(places[1:])
        truncations = counts[None]  # `place` is None if the game stopped before the agent won or went out
        return cls(wins, losses, truncations, distinct, mean_plies, places)

    @property
    def games(self) -> int:
        """Wins, losses and truncations together."""
        return self.wins + self.losses + self.truncations

    @property
    def win_rate(self) -> float:
        """The share of the games that were won. NaN if there are no games."""
        return self.wins / self.games if self.games else math.nan


@dataclass(frozen=True, repr=False)
class MatchResult(Report):
    """The result of `evaluate`, from the first agent's point of view. It prints as tables.

    Attributes:
        agents: The two agents' names.
        rules: The rules of the match.
        seed: The match's seed.
        games: Every game, as a `Game`.
        sprt: The two Elo differences that a sequential test was to decide between, if there was such a test.
        part: The part of the book that was played: "training", "validation" or "evaluation". It is "empty" if every
            game started from the empty board.
        met: The share of the evaluation openings that training games pass through, if that was measured.
        logs: The files that hold what each `.py` agent printed in its own process.
        observation: The kind of observation that the first agent saw, if it is a policy.
        weights: For each agent, the name of the shipped network weights that it used, or None.
        trained_without_opponent: Whether the first agent is a model that was trained with `opponent=None`.
        one_game_at_a_time: Whether the first agent was asked about one game at a time, because it has a `reset()`
            method.
        package_version: The release that played the match.

    Example:
        >>> from chain_reaction_agents import evaluate
        >>> result = evaluate("minimax:depth=2", "minimax:depth=1", games=100)
        >>> low, high = result.interval
        >>> low < result.score < high
        True
    """

    agents: tuple[str, str]
    rules: Rules
    seed: int
    games: Sequence[Game]
    sprt: tuple[float, float] | None = None
    part: str = "evaluation"
    met: float | None = None
    logs: Sequence[Path] = ()
    observation: str | None = None
    weights: tuple[str | None, str | None] = (None, None)
    trained_without_opponent: bool = False
    one_game_at_a_time: bool = False
    package_version: str = __version__

    @functools.cached_property
    def opening_scores(self) -> np.ndarray:
        """The first agent's mean score on each opening. An opening is one sample, however often it was played.

        If the match uses no book, each score is instead the mean of consecutive games, one in each seat.
        """
        games = sorted(self.games, key=lambda game: game.number)
        if self.part != EMPTY:
            return statistics.OpeningScores().add(games)
        scores = [game.score(game.seat) for game in games]
        return np.reshape(scores, (-1, self.rules.players)).mean(axis=1)

    @property
    def score(self) -> float:
        """The mean of `opening_scores`, from 0 to 1. A truncated game is half a point."""
        return float(self.opening_scores.mean())

    @functools.cached_property
    def interval(self) -> tuple[float, float]:
        """The score's 95% interval."""
        if self.part == EMPTY:
            return self.empty_interval
        return statistics.interval(self.opening_scores)

    @property
    def empty_score(self) -> float:
        """The score from the empty board: the mean of `seat_scores`. NaN if no such games were played."""
        return float(np.mean(self.seat_scores))

    @functools.cached_property
    def empty_interval(self) -> tuple[float, float]:
        """The 95% interval of `empty_score`. Playing an identical game again does not narrow the interval."""
        if math.isnan(self.empty_score):
            return math.nan, math.nan
        return statistics.empty_board_interval(self.empty_games)

    @property
    def elo(self) -> float:
        """The score as a rating difference. It is infinite if one agent won every game."""
        self.rules.require_two_players("Elo")
        return statistics.elo(self.score)

    @property
    def elo_interval(self) -> tuple[float, float]:
        """The 95% interval of `elo`."""
        self.rules.require_two_players("Elo")
        return statistics.elo(self.interval[0]), statistics.elo(self.interval[1])

    @property
    def distinct_games(self) -> int:
        """How many different games the score is based on."""
        scored_games = [game for game in self.games if game.opening or self.part == EMPTY]
        return len({game.moves for game in scored_games})

    @property
    def forfeits(self) -> tuple[int, int]:
        """How many games each of the two agents forfeited, by a crash or by a late or illegal move."""
        forfeited = [game for game in self.games if game.fault]
        by_first_agent = sum(game.winner != game.seat for game in forfeited)
        return by_first_agent, len(forfeited) - by_first_agent

    @property
    def verdict(self) -> str | None:
        """The sequential test's verdict: "H0" for the lower Elo difference of `sprt`, and "H1" for the higher.

        It is None if there was no test, or if the test did not reach a decision.
        """
        return statistics.sprt_verdict(self.opening_scores, *self.sprt) if self.sprt else None

    @property
    def book(self) -> tuple[Tally, ...]:
        """Tallies of the games from the book, by the first agent's seat."""
        return self._by_seat([game for game in self.games if game.opening])

    @property
    def empty_board(self) -> tuple[Tally, ...]:
        """Tallies of the games from the empty board, by the first agent's seat."""
        return self._by_seat([game for game in self.games if not game.opening])

    @property
    def seconds_per_move(self) -> tuple[float, float]:
        """The mean thinking time for a move, for the first agent and for the second."""
        own_seconds = sum(game.seconds[game.seat] for game in self.games)
        own_moves = sum(game.moves_by(game.seat) for game in self.games)
        other_seconds = sum(sum(game.seconds) for game in self.games) - own_seconds
        other_moves = sum(len(game.moves) - game.opening for game in self.games) - own_moves
        return own_seconds / max(1, own_moves), other_seconds / max(1, other_moves)

    @property
    def seat_scores(self) -> list[float]:
        """The first agent's mean score from the empty board, in each seat."""
        by_seat = [[game.score(game.seat) for game in games] for games in self.empty_games]
        return [sum(scores) / len(scores) if scores else math.nan for scores in by_seat]

    @property
    def shown(self) -> str:
        """A description of what the first agent observed, and of any shipped weights that it used."""
        return shown(self.observation, self.weights[0])

    def cautions(self) -> list[tuple[str, str]]:
        """Warning rows for a report, if the games began from positions that the agent may have seen in training."""
        if self.part == EMPTY:
            return [("Caution", "from the empty board the seat matters a lot, and deterministic agents repeat a game")]
        if self.part != "evaluation":
            return [("Caution", f"these are the book's {self.part} openings, for tuning and not for a final figure")]
        text = caution(self.met)  # empty unless training reaches too many of the evaluation openings
        return [("Caution", text)] if text else []

    @property
    def fingerprints(self) -> tuple[str, str]:
        """Short hashes of the two agents' specs, files or weights. The hash is "" if an agent cannot be hashed."""
        game = self.games[0]  # every game holds the same two hashes
        # The opponent has all the other seats, so `game.seat - 1` is one of its seats. Index -1 is the last seat.
        return game.fingerprints[game.seat], game.fingerprints[game.seat - 1]

    def save_csv(self, path: FilePath, overwrite: bool = False) -> None:
        """Write a CSV file with one row for each game."""
        save_csv(self.games, path, overwrite)

    def to_dict(self) -> dict[str, Any]:
        def finite(value: float) -> float | None:
            return value if math.isfinite(value) else None

        return {
            "agents": self.agents,
            "fingerprints": self.fingerprints,
            "package_version": self.package_version,
            "rules": str(self.rules),
            "seed": self.seed,
            "part": self.part,
            "met": self.met,
            "observation": self.observation,
            "weights": self.weights,
            "score": self.score,
            "interval": self.interval,
            "empty_score": finite(self.empty_score),
            "empty_interval": list(map(finite, self.empty_interval)),
            "elo": finite(self.elo) if self.rules.players == 2 else None,
            "elo_interval": list(map(finite, self.elo_interval)) if self.rules.players == 2 else None,
            "games": self._scored_game_count,
            "distinct_games": self.distinct_games,
            "openings": len(self.opening_scores),
            "book": [tally._asdict() for tally in self.book],
            "empty_board": [tally._asdict() for tally in self.empty_board],
            "forfeits": self.forfeits,
            "seconds_per_move": self.seconds_per_move,
            "sprt": self.sprt and {"elo0": self.sprt[0], "elo1": self.sprt[1], "verdict": self.verdict},
        }

    def tables(self) -> Iterator[Table]:
        yield Table(f"{self.agents[0]} against {self.agents[1]} on {self.rules}", (), list(self._summary()))
        rows = []
        for start, tallies in ("Book", self.book), ("Empty board", self.empty_board):
            for seat, tally in zip(SEATS, tallies, strict=False):
                if tally.games:
                    counts = *tally.places, tally.truncations, tally.distinct
                    rows.append((f"{start}, {seat} player", *counts, f"{tally.mean_plies:.0f}"))
        if self.rules.players == 2:
            yield Table("By seat", ("", "Wins", "Losses", "Truncated", "Distinct", "Mean plies"), rows)
        else:
            places = ORDINALS[: self.rules.players]
            title = "Places by seat. Players who go out together share the better place"
            yield Table(title, ("", *places, "Truncated", "Distinct", "Mean plies"), rows)

    def hints(self) -> Iterator[tuple[str, str]]:
        """Rows for a report, which suggest the likely cause of a poor score or a slow match."""
        _, empty_upper = self.empty_interval
        yield from hints.on_the_empty_board(self.score, self.empty_score, empty_upper, self.observation)
        yield from hints.on_speed(self.one_game_at_a_time)
        yield from hints.on_training(
            self.rules, self.agents[1], self.score, self.observation, self.trained_without_opponent
        )

    def _summary(self) -> Iterator[tuple[str, str]]:
        yield "Score", _with_interval(self.score, self.interval)
        if self.part != EMPTY and not math.isnan(self.empty_score):
            yield "From the empty board", _with_interval(self.empty_score, self.empty_interval)
        if self.rules.players == 2:
            yield "Elo difference", "{:+.0f} ({:+.0f} to {:+.0f})".format(self.elo, *self.elo_interval)
        else:
            yield "Scoring", "first place is 100% and last place 0%, in even steps. Equal agents score 50%"
        starts = "the empty board" if self.part == EMPTY else f"{len(self.opening_scores):,} openings"
        yield "Games", f"{self._scored_game_count:,} from {starts}, {self.distinct_games:,} distinct"
        yield "Observes", self.shown
        yield "Time a move", " against ".join(map(duration, self.seconds_per_move))
        faults = [game.fault for game in self.games if game.fault]
        if faults:
            yield "Forfeits", "{:,} against {:,}. The first forfeit: {}".format(*self.forfeits, faults[0])
        for log in self.logs:
            yield "Log", str(log)
        if self.agents[1] in _NOTES_ON_PAPERS_AGENTS:
            yield "Opponent", _NOTES_ON_PAPERS_AGENTS[self.agents[1]]
        elif self.weights[1]:
            yield "Opponent", f"with the shipped weights {self.weights[1]}"
        if not faults:
            yield from hints.on_the_next_opponent(self.rules, *self.agents, self.score)
            yield from self.hints()
        yield from self.cautions()
        if self.sprt:
            verdicts = {"H0": f"H0: at most {self.sprt[0]:+g} Elo", "H1": f"H1: at least {self.sprt[1]:+g} Elo"}
            undecided = "undecided: play more games or openings, or test a wider Elo gap"
            yield "SPRT", verdicts[self.verdict] if self.verdict else undecided

    @property
    def _scored_game_count(self) -> int:
        return sum(tally.games for tally in (self.empty_board if self.part == EMPTY else self.book))

    @functools.cached_property
    def empty_games(self) -> list[list[Game]]:
        """The games from the empty board, by the first agent's seat."""
        games = [game for game in self.games if not game.opening]
        return [[game for game in games if game.seat == seat] for seat in range(self.rules.players)]

    def _by_seat(self, games: Sequence[Game]) -> tuple[Tally, ...]:
        players = self.rules.players
        return tuple(Tally.of([game for game in games if game.seat == seat], players) for seat in range(players))


def shown(observation: str | None, weights: str | None = None) -> str:
    """Describe an agent's kind of observation, if it has one, and name any shipped weights that it used."""
    seen = f'observation="{observation}"' if observation else "the position itself"
    return f"{seen}, with the shipped weights {weights}" if weights else seen


def _with_interval(score: float, interval: tuple[float, float]) -> str:
    return "{:.1%} (95% interval {:.1%} to {:.1%})".format(score, *interval)
