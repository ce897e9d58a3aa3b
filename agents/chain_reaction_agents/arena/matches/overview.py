"""The table that sums up one agent's matches against several opponents."""

import math
from collections.abc import Sequence

from ...reporting.tables import Table
from .result import ORDINALS, MatchResult, Tally


def overview(matches: Sequence[MatchResult]) -> str:
    """A table of one agent's matches as text, with one line for each match."""

    def counts(tallies: tuple[Tally, ...]) -> list[str]:
        """One text for each seat. With two players it is wins-losses-truncations, such as "61-38-1"."""
        return ["-".join(map(str, (*tally.places, tally.truncations))) for tally in tallies]

    def row(match: MatchResult) -> tuple[object, ...]:
        book_score = f"{match.score:.1%}", "{:.0%}-{:.0%}".format(*match.interval)
        empty_score = f"{match.empty_score:.1%}", "{:.0%}-{:.0%}".format(*match.empty_interval)
        if math.isnan(match.empty_score):
            empty_score = "", ""
        seat_counts = *counts(match.book), *counts(match.empty_board)
        distinct_from_empty = sum(tally.distinct for tally in match.empty_board)
        return match.agents[1], *book_score, *empty_score, match.distinct_games, *seat_counts, distinct_from_empty

    rows = list(map(row, matches))
    first = matches[0]  # the matches share their first agent and their rules
    seat_names = ORDINALS[: first.rules.players]
    seat_headings = [f"{start} {seat}" for start in ("Book", "Empty") for seat in seat_names]
    header = "Against", "Score", "95%", "Empty", "95%", "Distinct", *seat_headings, "Distinct"
    counted = "wins-losses-truncations" if first.rules.players == 2 else "-".join(seat_names) + " places-truncations"
    table = Table(f"{first.agents[0]} on {first.rules}: {counted} by seat", header, rows)
    return "\n".join([str(table), f"Observes: {first.shown}", *map(": ".join, first.cautions())])
