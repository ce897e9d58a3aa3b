"""The result of `compare`.

A group is one way of training. It has one agent for each training seed, so "a seed" here often means that agent. Each
agent has played one match, and all the matches are against the same opponent. A game's start is either "book", for one
of the balanced positions in the opening book, or "empty", for the empty board.

In a match's `agents`, `weights` and `forfeits`, index 0 is for the group's agent and index 1 is for the opponent.
"""

import functools
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from chain_reaction_env import __version__
from chain_reaction_env.plumbing.checks import one_of
from chain_reaction_env.plumbing.paths import FilePath

from ...plumbing import marks
from ...plumbing.outputs import write_file
from ...reporting.tables import Report, Table, printable
from ..matches.result import MatchResult
from ..ratings import seeds as intervals
from ..ratings.seeds import Estimate, GamesBySeat

_STARTS = {"book": "From the book", "empty": "From the empty board"}


class Difference(NamedTuple):
    """One group's lead over another, with its interval and the verdict that follows from it."""

    mean: float
    low: float
    high: float
    verdict: str


@dataclass(frozen=True, repr=False)
class Comparison(Report):
    """The result of `compare`. `matches` holds each group's matches, one for each seed."""

    matches: Mapping[str, Sequence[MatchResult]]
    # For each group, whether each agent's training run is unfinished.
    unfinished: Mapping[str, Sequence[bool]] = field(default_factory=dict)
    package_version: str = __version__

    @functools.cached_property
    def seeds(self) -> dict[str, list[MatchResult]]:
        """The matches that count, by group.

        A match does not count if it repeats the games of an earlier match in its group. Nor does it count if its
        agent's training run is unfinished, unless all the group's runs are unfinished.
        """
        return {name: [matches[index] for index in self.seed_indices(name)] for name, matches in self.matches.items()}

    def seed_indices(self, name: str) -> list[int]:
        """The indices of the agents in the group `name` that count as seeds."""
        return [index for index in range(len(self.matches[name])) if index not in self._left_out[name]]

    @functools.cached_property
    def scores(self) -> dict[str, Estimate]:
        """Each group's score from the book, with `mean`, `low` and `high`."""
        return {name: intervals.group_mean(self._by_opening(name)) for name in self.matches}

    @functools.cached_property
    def empty_scores(self) -> dict[str, Estimate]:
        """Each group's score from the empty board. NaN if no such games were played."""
        if "empty" not in self._starts:
            return dict.fromkeys(self.matches, Estimate(math.nan, math.nan, math.nan))
        return {name: intervals.empty_board_mean(self._empty_games(name)) for name in self.matches}

    def difference(self, first: str, second: str, start: str = "book") -> Difference:
        """The first group's lead over the second. `start` chooses the games: "book", or "empty" for the empty board."""
        for name in first, second:
            if name not in self.matches:
                raise ValueError(f"there is no group {name!r}: choose from {', '.join(map(repr, self.matches))}")
        start = one_of("start", start, self._starts)
        pair_count = max(1, len(self._pairs))  # the more pairs are compared, the wider each interval is
        if start == "book":
            lead = intervals.difference(self._by_opening(first), self._by_opening(second), pair_count)
        else:
            lead = intervals.empty_board_difference(self._empty_games(first), self._empty_games(second), pair_count)
        if not self._has_several_seeds(first, second):
            verdict = "no verdict from one seed"
        elif lead.low > 0:
            verdict = f"{first} is better"
        elif lead.high < 0:
            verdict = f"{second} is better"
        else:
            verdict = "no difference shown"
        return Difference(*lead, verdict)

    def save_csv(self, path: FilePath, overwrite: bool = False) -> None:
        """Write a CSV file with a row for each score and for each difference."""
        rows: list[Sequence[object]] = []
        for start in self._starts:
            for name, score in self._scores(start).items():
                rows.append((name, "", start, len(self.seeds[name]), *score, ""))
            for first, second in self._pairs:
                rows.append((first, second, start, "", *self.difference(first, second, start)))
        header = "group", "against_group", "start", "seeds", "mean", "low", "high", "verdict"
        conditions = self._conditions()
        rows = [(*row, *conditions.values()) for row in rows]
        write_file(path, marks.COMPARISON_CSV, Table("Comparison", (*header, *conditions), rows).csv(), overwrite)

    def to_latex(self) -> str:
        """LaTeX tables of the groups' scores, the seeds' scores and the differences.

        The text starts with LaTeX comments that describe the games.
        """
        tables = [table.latex() for table in self.tables() if table.header]  # leave out "Games", the one with no header
        remarks = [self._describe_games(), *(text for _, text in self.cautions())]
        comments = [f"% {printable(text)}" for text in remarks]
        return "\n".join([f"{marks.LATEX_SIGNATURE} {self.package_version}", *comments, *tables])

    def to_dict(self) -> dict[str, Any]:
        def group(name: str) -> dict[str, Any]:
            scores = {start: self._scores(start)[name]._asdict() for start in self._starts}
            return scores | {
                "seeds": len(self.seeds[name]),
                "matches": [match.to_dict() for match in self.matches[name]],
            }

        differences = [
            {"first": first, "second": second, "start": start} | self.difference(first, second, start)._asdict()
            for start in self._starts
            for first, second in self._pairs
        ]
        return self._conditions() | {"groups": {name: group(name) for name in self.matches}, "differences": differences}

    def tables(self) -> Iterator[Table]:
        yield self._table_of_scores()
        yield self._table_of_seeds()
        if self._pairs:
            yield self._table_of_differences()
        facts = [("Method", self._describe_games())]
        for name, seeds in self.seeds.items():
            forfeits = sum(match.forfeits[0] for match in seeds)
            if forfeits:
                facts.append(("Forfeits", f"{name} forfeited {forfeits:,} games, which count as losses"))
        yield Table("Games", (), facts + self.cautions())

    def _table_of_scores(self) -> Table:
        def score_text(name: str, start: str) -> str:
            score = self._scores(start)[name]
            return "{:.1%} ({:.1%} to {:.1%})".format(*score) if self._has_several_seeds(name) else f"{score.mean:.1%}"

        rows = [
            (
                name,
                len(self.seeds[name]),
                *(score_text(name, start) for start in self._starts),
                self._describe_observations(name),
            )
            for name in self.matches
        ]
        title = f"Scores against {self._any_match.agents[1]} on {self._any_match.rules}, with 95% intervals"
        return Table(title, ("", "Seeds", *(_STARTS[start] for start in self._starts), "Observes"), rows)

    def _table_of_seeds(self) -> Table:
        """A table of every seed's score. A training run that collapsed stands out here, but is hidden in a mean."""

        def score_text(name: str, start: str) -> str:
            scores = [match.score if start == "book" else match.empty_score for match in self.seeds[name]]
            return ", ".join(f"{score:.1%}" for score in scores)

        rows = [(name, *(score_text(name, start) for start in self._starts)) for name in self.matches]
        return Table("Each seed's score", ("", *(_STARTS[start] for start in self._starts)), rows)

    def _table_of_differences(self) -> Table:
        rows = []
        for (first, second), start in itertools.product(self._pairs, self._starts):
            lead = self.difference(first, second, start)
            points = f"{100 * lead.mean:+.1f}"
            if self._has_several_seeds(first, second):
                points += f" ({100 * lead.low:+.1f} to {100 * lead.high:+.1f})"
            rows.append((f"{first} minus {second}", _STARTS[start], points, lead.verdict))
        allowance = f", allowing for {len(self._pairs)} comparisons" if len(self._pairs) > 1 else ""
        return Table(f"Differences{allowance}", ("", "Start", "Points", "Verdict"), rows)

    @functools.cached_property
    def _left_out(self) -> dict[str, dict[int, str]]:
        """The matches that do not count, as {group: {index of the match: reason}}."""
        return {
            name: _reasons_to_leave_out(matches, self._unfinished_flags(name)) for name, matches in self.matches.items()
        }

    def _unfinished_flags(self, name: str) -> Sequence[bool]:
        return self.unfinished.get(name) or [False] * len(self.matches[name])

    def cautions(self) -> list[tuple[str, str]]:
        """Warnings for a report. They name any agents left out, and say if training may have seen the openings."""
        rows = self._any_match.cautions()
        for name, matches in self.matches.items():
            if all(self._unfinished_flags(name)):
                rows.append(("Caution", f"no run of {name} has spent its budget: resume them for a fair figure"))
            for index, why in self._left_out[name].items():
                match = matches[index]
                agent = f"agent {index + 1} of {name} ({match.agents[0]}, which scored {match.score:.1%})"
                rows.append(("Caution", f"{agent} is left out, since {why}"))
        return rows

    def _describe_games(self) -> str:
        match = self._any_match
        from_book = sum(tally.games for tally in match.book)
        from_empty = sum(tally.games for tally in match.empty_board)
        return (
            f"Each agent played {from_book:,} games from the book's {match.part} part and {from_empty:,} from the "
            f"empty board, with seed {match.seed}"
        )

    def _describe_observations(self, name: str) -> str:
        """What the group's agents observed, and any shipped weights that they used."""
        seen = [match.observation or "position" for match in self.seeds[name]]
        weights = [match.weights[0] for match in self.seeds[name] if match.weights[0]]
        return ", ".join(dict.fromkeys(seen + weights))

    def _conditions(self) -> dict[str, Any]:
        return {
            "opponent": self._any_match.agents[1],
            "rules": str(self._any_match.rules),
            "part": self._any_match.part,
            "openings": len(self._any_match.opening_scores),
            "match_seed": self._any_match.seed,
            "package_version": self.package_version,
        }

    def _scores(self, start: str) -> dict[str, Estimate]:
        return self.scores if start == "book" else self.empty_scores

    def _by_opening(self, name: str) -> np.ndarray:
        """The group's scores, as an array of shape (seeds, openings)."""
        return np.array([match.opening_scores for match in self.seeds[name]])

    def _empty_games(self, name: str) -> list[GamesBySeat]:
        return [match.empty_games for match in self.seeds[name]]

    def _has_several_seeds(self, *names: str) -> bool:
        """Whether each of these groups has at least two seeds that count."""
        return all(len(self.seeds[name]) > 1 for name in names)

    @property
    def _any_match(self) -> MatchResult:
        """One of the matches, from which to read the settings that they all share."""
        return next(iter(self.matches.values()))[0]

    @property
    def _starts(self) -> list[str]:
        """The starts that were played: "book", and also "empty" if any game began on the empty board."""
        return list(_STARTS) if any(self._any_match.empty_games) else ["book"]

    @property
    def _pairs(self) -> list[tuple[str, str]]:
        """Every pair of groups. The group that was listed later comes first in its pair."""
        return [(later, earlier) for earlier, later in itertools.combinations(self.matches, 2)]


def _reasons_to_leave_out(matches: Sequence[MatchResult], unfinished: Sequence[bool]) -> dict[int, str]:
    """The matches that do not count, as {index of the match: reason}.

    If all the runs are unfinished, none is excluded for being unfinished.
    """
    reasons = {}
    first_to_play: dict[object, int] = {}  # {all the moves of a match: index of the first match that played them}
    for index, match in enumerate(matches):
        if unfinished[index] and not all(unfinished):
            reasons[index] = "its run is unfinished: resume it"
            continue
        all_moves = tuple(game.moves for game in match.games)
        first = first_to_play.setdefault(all_moves, index)
        if first != index:
            reasons[index] = f"it played exactly the same games as agent {first + 1}: give each run its own seed"
    return reasons
