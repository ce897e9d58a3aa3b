"""The result of `compare`."""

import functools
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from chain_reaction_env import __version__
from chain_reaction_env.plumbing.checks import one_of
from chain_reaction_env.plumbing.paths import FilePath

from ...plumbing.outputs import LATEX_MARK
from ...reporting.tables import Report, Table, printable
from ..matches.result import MatchResult
from ..ratings import seeds
from ..ratings.seeds import Estimate

_STARTS = {"book": "From the book", "empty": "From the empty board"}


class Difference(NamedTuple):
    """One group's lead over another, with its interval and what that shows."""

    mean: float
    low: float
    high: float
    verdict: str


@dataclass(frozen=True, repr=False)
class Comparison(Report):
    """What `compare` found. `matches` has each group's, one for each seed."""

    matches: Mapping[str, Sequence[MatchResult]]
    package_version: str = __version__

    @functools.cached_property
    def scores(self) -> dict[str, Estimate]:
        """By group, the score from the book: `mean`, `low` and `high`."""
        return {name: seeds.group_mean(self._samples(name, "book")) for name in self.matches}

    @functools.cached_property
    def empty_scores(self) -> dict[str, Estimate]:
        """The same from the empty board. NaN if no such games were played."""
        if "empty" not in self._starts:
            return dict.fromkeys(self.matches, Estimate(math.nan, math.nan, math.nan))
        return {name: seeds.group_mean(self._samples(name, "empty")) for name in self.matches}

    def difference(self, first: str, second: str, start: str = "book") -> Difference:
        """The first group's lead over the second, from the "book" or from the "empty" board."""
        for name in first, second:
            if name not in self.matches:
                raise ValueError(f"there is no group {name!r}: choose from {', '.join(map(repr, self.matches))}")
        start = one_of("start", start, self._starts)
        comparisons = max(1, len(self._pairs))
        lead = seeds.difference(self._samples(first, start), self._samples(second, start), comparisons)
        if not self._has_seeds(first, second):
            verdict = "no verdict from one seed"
        elif lead.low > 0:
            verdict = f"{first} is better"
        elif lead.high < 0:
            verdict = f"{second} is better"
        else:
            verdict = "no difference shown"
        return Difference(*lead, verdict)

    def save_csv(self, path: FilePath, overwrite: bool = False) -> None:
        """A row for each score and for each difference."""
        rows: list[Sequence[object]] = []
        for start in self._starts:
            for name, score in self._scores(start).items():
                rows.append((name, "", start, len(self.matches[name]), *score, ""))
            for first, second in self._pairs:
                rows.append((first, second, start, "", *self.difference(first, second, start)))
        header = "group", "against_group", "start", "seeds", "mean", "low", "high", "verdict"
        conditions = self._conditions()
        rows = [(*row, *conditions.values()) for row in rows]
        Table("Comparison", (*header, *conditions), rows).save_csv(path, overwrite)

    def to_latex(self) -> str:
        """The scores and the differences, each as a `tabular`."""
        tables = [table.latex() for table in self.tables() if table.header]
        cautions = [f"% {printable(text)}" for _, text in self._cautions()]
        return "\n".join([f"{LATEX_MARK} {self.package_version}", *cautions, *tables])

    def to_dict(self) -> dict[str, Any]:
        def group(name: str) -> dict[str, Any]:
            scores = {start: self._scores(start)[name]._asdict() for start in self._starts}
            return scores | {"matches": [match.to_dict() for match in self.matches[name]]}

        differences = [
            {"first": first, "second": second, "start": start} | self.difference(first, second, start)._asdict()
            for start in self._starts
            for first, second in self._pairs
        ]
        return self._conditions() | {"groups": {name: group(name) for name in self.matches}, "differences": differences}

    def tables(self) -> Iterator[Table]:
        yield self._table_of_scores()
        if self._pairs:
            yield self._table_of_differences()
        if cautions := self._cautions():
            yield Table("Games", (), cautions)

    def _table_of_scores(self) -> Table:
        def cell(name: str, start: str) -> str:
            score = self._scores(start)[name]
            return "{:.1%} ({:.1%} to {:.1%})".format(*score) if self._has_seeds(name) else f"{score.mean:.1%}"

        rows = [
            (name, len(self.matches[name]), *(cell(name, start) for start in self._starts)) for name in self.matches
        ]
        title = f"Scores against {self._any.agents[1]} on {self._any.rules}, with 95% intervals"
        return Table(title, ("", "Seeds", *(_STARTS[start] for start in self._starts)), rows)

    def _table_of_differences(self) -> Table:
        rows = []
        for (first, second), start in itertools.product(self._pairs, self._starts):
            lead = self.difference(first, second, start)
            points = f"{100 * lead.mean:+.1f}"
            if self._has_seeds(first, second):
                points += f" ({100 * lead.low:+.1f} to {100 * lead.high:+.1f})"
            rows.append((f"{first} minus {second}", _STARTS[start], points, lead.verdict))
        allowance = f", allowing for {len(self._pairs)} comparisons" if len(self._pairs) > 1 else ""
        return Table(f"Differences{allowance}", ("", "Start", "Points", "Verdict"), rows)

    def _cautions(self) -> list[tuple[str, str]]:
        rows = self._any.cautions()
        for name, matches in self.matches.items():
            known = [match.fingerprints[0] for match in matches if match.fingerprints[0]]
            if len(set(known)) < len(known):
                rows.append(("Caution", f"{name} holds one agent twice, so its interval says too little about seeds"))
        return rows

    def _conditions(self) -> dict[str, Any]:
        return {
            "opponent": self._any.agents[1],
            "rules": str(self._any.rules),
            "part": self._any.part,
            "openings": len(self._any.opening_scores),
            "match_seed": self._any.seed,
            "package_version": self.package_version,
        }

    def _scores(self, start: str) -> dict[str, Estimate]:
        return self.scores if start == "book" else self.empty_scores

    def _samples(self, name: str, start: str) -> np.ndarray:
        """(seeds, samples)."""
        matches = self.matches[name]
        return np.array([match.opening_scores if start == "book" else match.empty_round_scores for match in matches])

    def _has_seeds(self, *names: str) -> bool:
        return all(len(self.matches[name]) > 1 for name in names)

    @property
    def _any(self) -> MatchResult:
        return next(iter(self.matches.values()))[0]

    @property
    def _starts(self) -> list[str]:
        return list(_STARTS) if len(self._any.empty_round_scores) else ["book"]

    @property
    def _pairs(self) -> list[tuple[str, str]]:
        """Each group, and each one before it."""
        return [(later, earlier) for earlier, later in itertools.combinations(self.matches, 2)]
