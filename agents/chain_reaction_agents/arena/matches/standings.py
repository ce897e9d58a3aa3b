"""The result of a tournament."""

import functools
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from chain_reaction_env.plumbing.paths import FilePath

from ...plumbing import marks
from ...plumbing.outputs import write_file
from ...reporting import plots
from ...reporting.tables import Report, Table, duration, printable
from ..ratings import elo_model
from ..ratings.elo_model import Rating
from ..records import Game
from .result import EMPTY, MatchResult

# The reasons for which an agent can forfeit a game.
CAUSES = "start", "time", "memory", "exit", "crash", "illegal move"


@dataclass(frozen=True, repr=False)
class Standings(Report):
    """The result of `round_robin`.

    `anchor` names the agent that is rated 0. For each agent that is a `.py` file, `logs` gives the path of the log that
    holds what the agent printed.
    """

    anchor: str
    matches: Sequence[MatchResult]  # the settings that they share, such as the rules, are read from `matches[0]`
    logs: Mapping[str, Path] = field(default_factory=dict)
    # Maps each agent's name to the kind of observation that it was shown, or to None if the agent is not a policy.
    observations: Mapping[str, str | None] = field(default_factory=dict)

    @functools.cached_property
    def ratings(self) -> dict[str, Rating]:
        """Each agent's rating by name, with the best agent first."""
        return elo_model.fit(self._opening_scores, {self.anchor: 0}, distinct=self._distinct_shares)

    @functools.cached_property
    def ranks(self) -> dict[str, tuple[int, int]]:
        """Each agent's best and worst rank at 95% confidence, by name. The top rank is 1."""
        found = elo_model.ranks(self._opening_scores, self._distinct_shares)
        return {name: found[name] for name in self.ratings}

    @functools.cached_property
    def scores(self) -> dict[tuple[str, str], float]:
        """`scores[a, b]` is the score of the agent named a against the agent named b."""
        from_second_side = {(match.agents[1], match.agents[0]): 1 - match.score for match in self.matches}
        return {match.agents: match.score for match in self.matches} | from_second_side

    @functools.cached_property
    def forfeits(self) -> dict[str, int]:
        """How many games each agent forfeited, by name."""
        return {name: len(self._forfeited_games(name)) for name in self.ratings}

    @functools.cached_property
    def forfeits_by_cause(self) -> dict[str, dict[str, int]]:
        """Each agent's forfeits, counted by cause: "start", "time", "memory", "exit", "crash" or "illegal move"."""
        return {name: dict(Counter(game.cause for game in self._forfeited_games(name))) for name in self.ratings}

    def seconds_per_move(self, name: str) -> float:
        """The agent's time for a move, averaged over its matches."""
        times = [match.seconds_per_move[match.agents.index(name)] for match in self.matches if name in match.agents]
        return sum(times) / len(times)

    def slowest_move(self, name: str) -> float:
        """The time of the agent's slowest move, in seconds, even if that move was over the time limit.

        A move's time includes any loading or compiling that the agent did during it. If the agent answered several
        positions in one call, the call's time is shared equally among those moves.
        """
        times = (game.slowest[game.agents.index(name)] for game in self._games(name) if game.slowest)
        return max(times, default=0)

    def plot(self, path: FilePath, overwrite: bool = False) -> None:
        """Draw the ratings and their intervals in a .png, .svg or .pdf file. `overwrite` replaces an earlier plot."""
        rows = [(name, *rating) for name, rating in self.ratings.items()]
        plots.ratings(rows, f"Ratings on {self.matches[0].rules}", self._elo_name, path, overwrite)

    def save_csv(self, path: FilePath, overwrite: bool = False) -> None:
        """Write a CSV file with one row for each agent, the best first."""
        header = ["agent", "elo", "elo_low", "elo_high", "best_rank", "worst_rank", "seconds_per_move", "slowest_move"]
        header += ["forfeits", *(f"forfeits_{cause.replace(' ', '_')}" for cause in CAUSES)]
        header.append("elo_relative_to")

        def row(name: str) -> list[object]:
            elos = map(round, self.ratings[name])  # the rating, and the two ends of its interval
            times = self.seconds_per_move(name), self.slowest_move(name)
            by_cause = [self.forfeits_by_cause[name].get(cause, 0) for cause in CAUSES]
            return [name, *elos, *self.ranks[name], *times, self.forfeits[name], *by_cause, self.anchor]

        table = Table("Standings", header, list(map(row, self.ratings)))
        write_file(path, marks.STANDINGS_CSV, table.csv(), overwrite)

    def to_dict(self) -> dict[str, Any]:
        return {
            "rules": str(self.matches[0].rules),
            "package_version": self.matches[0].package_version,
            "anchor": self.anchor,
            "ratings": {name: rating._asdict() for name, rating in self.ratings.items()},
            "ranks": self.ranks,
            "observations": dict(self.observations),
            "forfeits": self.forfeits,
            "forfeits_by_cause": self.forfeits_by_cause,
            "slowest_moves": {name: self.slowest_move(name) for name in self.ratings},
            "matches": [match.to_dict() for match in self.matches],
        }

    def tables(self) -> Iterator[Table]:
        names = list(self.ratings)
        labels = {name: f"{number}. {name}" for number, name in enumerate(names, 1)}

        def rating_row(name: str) -> tuple[object, ...]:
            best, worst = self.ranks[name]
            rank = best if best == worst else f"{best} to {worst}"
            times = self.seconds_per_move(name), self.slowest_move(name)
            return (
                labels[name],
                self.ratings[name],
                rank,
                *map(duration, times),
                self.observations.get(name) or "position",
            )

        def score_row(name: str) -> list[str]:
            return [
                labels[name],
                *("" if name == other else f"{100 * self.scores[name, other]:.0f}" for other in names),
            ]

        header = "", "Relative Elo (95% interval)", "Rank (95%)", "Time a move", "Slowest", "Observes"
        yield Table(f"Ratings on {self.matches[0].rules}", header, list(map(rating_row, names)))
        numbered_header = "", *map(str, range(1, len(names) + 1))
        yield Table("Score of the row against the column, in percent", numbered_header, list(map(score_row, names)))
        forfeits = [row for name in names for row in self._forfeit_rows(name)]
        if forfeits:
            yield Table("Games forfeited: by whom, why, how many, and the first error", (), forfeits)
        played = sum(len(match.games) for match in self.matches)
        distinct = sum(match.distinct_games for match in self.matches)
        facts = [("Played", f"{played:,}"), ("Distinct", f"{distinct:,}")]
        facts.append(("Scale", f"{self._elo_name}, in this tournament only. It is not a scorecard's Elo"))
        weights_of: dict[str, str | None] = {}  # the name of the shipped network weights that each agent used, if any
        for match in self.matches:
            weights_of.update(zip(match.agents, match.weights, strict=True))
        facts += [("Weights", f"{name} plays by {weights}") for name, weights in weights_of.items() if weights]
        yield Table("Games", (), facts + self.matches[0].cautions())

    def _forfeit_rows(self, name: str) -> Iterator[tuple[str, ...]]:
        for cause, count in self.forfeits_by_cause[name].items():
            first = next(game for game in self._forfeited_games(name) if game.cause == cause)
            yield name, cause, f"{count:,}", first.fault

    @property
    def _elo_name(self) -> str:
        return f"Elo relative to {printable(self.anchor)}"

    @property
    def _opening_scores(self) -> dict[tuple[str, str], Any]:
        """For each match's pair of names, the first agent's score on each opening."""
        return {match.agents: match.opening_scores for match in self.matches}

    @property
    def _distinct_shares(self) -> dict[tuple[str, str], float]:
        """For each match from the empty board, the share of its games that are distinct. Repeats count for less."""
        from_empty = [match for match in self.matches if match.part == EMPTY]
        return {match.agents: match.distinct_games / len(match.games) for match in from_empty}

    def _games(self, name: str) -> Iterator[Game]:
        return (game for match in self.matches if name in match.agents for game in match.games)

    def _forfeited_games(self, name: str) -> list[Game]:
        def loser(game: Game) -> str:
            return game.agents[1 if game.winner == 0 else 0]

        return [game for game in self._games(name) if game.fault and loser(game) == name]
