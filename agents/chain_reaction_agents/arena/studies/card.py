"""The result of `scorecard`.

A card describes one agent, or several agents that were trained alike with different random seeds. "A seed" is short for
one of those agents. Cell and Orb are the paper's two minimax agents. The book is the shipped list of balanced openings.
"""

import functools
import statistics
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from chain_reaction_env import __version__

from ...plumbing import marks
from ...reporting.tables import Report, Table, duration
from ..matches.result import MatchResult
from ..ratings.seeds import Estimate, mean_rating
from .comparison import Comparison
from .placement import Placement

GROUP = "the scorecard"  # `compare` takes named groups of agents. `scorecard` gives it one group, with this name
_SCORE_FORMAT = "{:.1%} ({:.1%} to {:.1%})"
_RATING_FORMAT = "{:+.0f} ({:+.0f} to {:+.0f})"


@dataclass(frozen=True, repr=False)
class Scorecard(Report):
    """An agent's standard figures. Each is an `Estimate`, with a `mean` and the 95% interval's `low` and `high`.

    With several training seeds, a figure is the mean over the seeds, and its interval allows for how much they differ.
    With one seed, the interval allows only for the luck of the games.

    Attributes:
        protocol: The name of the fixed set of games that was played, such as "paper-5x5/v1". Cards of the same protocol
            can be compared.
        comparisons: For each opponent, the matches that the scores come from.
        placements: For each agent, the matches that its rating comes from.
        package_version: The release that played the games.
    """

    protocol: str
    comparisons: Mapping[str, Comparison]
    placements: Sequence[Placement]
    package_version: str = __version__

    @functools.cached_property
    def scores(self) -> dict[str, Estimate]:
        """The scores from the book's openings, against "cell" and against "orb"."""
        if len(self.seeds) > 1:
            return {opponent: comparison.scores[GROUP] for opponent, comparison in self.comparisons.items()}
        return {opponent: Estimate(match.score, *match.interval) for opponent, match in self._matches().items()}

    @functools.cached_property
    def empty_scores(self) -> dict[str, Estimate]:
        """The scores from the empty board, against "cell" and against "orb". Each is the mean over both seats."""
        if len(self.seeds) > 1:
            return {opponent: comparison.empty_scores[GROUP] for opponent, comparison in self.comparisons.items()}
        matches = self._matches()
        return {opponent: Estimate(match.empty_score, *match.empty_interval) for opponent, match in matches.items()}

    @functools.cached_property
    def elo(self) -> Estimate:
        """The rating on the standard scale for these rules, where the paper's Cell agent is at 0."""
        return mean_rating([self.placements[index].rating for index in self._seed_indices])

    @functools.cached_property
    def seeds(self) -> list["Scorecard"]:
        """A separate card for each agent. As in `compare`, repeated agents and unfinished training runs get none."""
        return [self._card_of(index) for index in self._seed_indices]

    @property
    def agents(self) -> list[str]:
        """The agents' names, leaving out repeated agents and unfinished runs."""
        return [self.placements[index].name for index in self._seed_indices]

    @property
    def forfeits(self) -> int:
        """How many games the card's agents lost by a crash or an illegal move."""
        return sum(match.forfeits[0] for match in self._all_matches)  # index 1 would be the opponent's forfeits

    @property
    def seconds_per_move(self) -> float:
        """The agent's mean time for a move against Cell and Orb. It depends on the machine."""
        matches = [match for seed in self.seeds for match in seed._matches().values()]
        return statistics.mean(match.seconds_per_move[0] for match in matches)

    @property
    def shown(self) -> str:
        """What the agent observed, in words."""
        return "; ".join(dict.fromkeys(match.shown for match in self._all_matches))

    def to_dict(self) -> dict[str, Any]:
        """The card as plain data, ready for `json.dumps`."""
        about = {"protocol": self.protocol, "package_version": self.package_version}
        return about | self._figures() | {"seeds": [seed._figures() for seed in self.seeds]}

    def to_markdown(self) -> str:
        """The card as Markdown tables."""
        tables = [table.escaped_markdown() for table in self.tables()]
        return "\n\n".join([marks.MARKDOWN_SIGNATURE, *tables]) + "\n"

    def to_latex(self) -> str:
        """The card as LaTeX tables, which need no package."""
        tables = [table.latex() for table in self.tables()]
        return "\n".join([f"{marks.LATEX_SIGNATURE} {self.package_version}", *tables])

    def tables(self) -> Iterator[Table]:
        yield self._table_of_figures()
        yield Table("How it was measured", (), list(self._facts()))

    def _table_of_figures(self) -> Table:
        rows = [[label, style.format(*figure)] for label, style, figure in self._labelled_figures()]
        if len(self.seeds) == 1:
            header = ["", "Result (95% interval)"]
        else:
            seed_labels = [f"Seed {index + 1}" for index in self._seed_indices]
            header = ["", f"Mean of {len(seed_labels)} seeds (95% interval)", *seed_labels]
            for seed in self.seeds:
                for row, (_, style, figure) in zip(rows, seed._labelled_figures(), strict=True):
                    mean_style = style.split()[0]  # the format without its interval
                    row.append(mean_style.format(figure.mean))
        names = ", ".join(dict.fromkeys(self.agents))
        return Table(f"Scorecard {self.protocol} of {names}", header, rows)

    def _labelled_figures(self) -> Iterator[tuple[str, str, Estimate]]:
        """Yield (label, format string, figure) for each figure."""
        for opponent, score in self.scores.items():
            yield f"Against {opponent.title()}, from the book", _SCORE_FORMAT, score
        for opponent, score in self.empty_scores.items():
            yield f"Against {opponent.title()}, from the empty board", _SCORE_FORMAT, score
        yield "Elo, with Cell at 0", _RATING_FORMAT, self.elo

    def _facts(self) -> Iterator[tuple[str, str]]:
        against_cell = self.seeds[0]._matches()["cell"]  # every match against Cell or Orb has the same number of games
        # `book` and `empty_board` each hold two tallies: the agent's games as first player, and as second player.
        book_games = sum(tally.games for tally in against_cell.book)
        empty_games = sum(tally.games for tally in against_cell.empty_board)
        yield "Protocol", f"{self.protocol}, played by chain-reaction-env {self.package_version}"
        yield "Games", f"{book_games:,} from the book and {empty_games:,} from the empty board, against each opponent"
        yield "Observes", self.shown
        yield "Time a move", duration(self.seconds_per_move)
        games = [game for match in self._all_matches for game in match.games]
        faults = [game.fault for game in games if game.fault]
        if faults:
            yield "Forfeits", f"{len(faults):,} of {len(games):,} games, which count as losses. The first: {faults[0]}"
        else:
            yield from against_cell.hints()
        yield from self.comparisons["cell"].cautions()

    def _figures(self) -> dict[str, Any]:
        return {
            "agents": self.agents,
            "shown": self.shown,
            "seconds_per_move": self.seconds_per_move,
            "forfeits": self.forfeits,
            "scores": {opponent: score._asdict() for opponent, score in self.scores.items()},
            "empty_scores": {opponent: score._asdict() for opponent, score in self.empty_scores.items()},
            "elo": self.elo._asdict(),
        }

    @property
    def _seed_indices(self) -> list[int]:
        """The indices of the agents that count: all except repeated agents and unfinished runs."""
        return self.comparisons["cell"].seed_indices(GROUP)  # the matches against Cell decide this for the whole card

    def _matches(self, index: int | None = None) -> dict[str, MatchResult]:
        """One agent's match against each opponent. By default, the agent is the first one that counts."""
        if index is None:
            index = self._seed_indices[0]
        return {opponent: comparison.matches[GROUP][index] for opponent, comparison in self.comparisons.items()}

    @property
    def _all_matches(self) -> list[MatchResult]:
        matches: list[MatchResult] = []
        for index in self._seed_indices:
            matches += self._matches(index).values()
            matches += self.placements[index].matches
        return matches

    def _card_of(self, index: int) -> "Scorecard":
        comparisons = {opponent: Comparison({GROUP: [match]}) for opponent, match in self._matches(index).items()}
        return Scorecard(self.protocol, comparisons, [self.placements[index]], self.package_version)
