"""Measure which seat has the advantage in games of three and four players. docs/rules.md has the results.

    python scripts/measure/measure_seats.py [GAMES]

The same agent plays in every seat, and every game starts from the empty board.
"""

import statistics
import sys

from chain_reaction_agents import evaluate
from chain_reaction_agents.reporting.tables import Table
from chain_reaction_env import Rules

GAMES = int(sys.argv[1]) if sys.argv[1:] else 4800
AGENT = "minimax:depth=2,heuristic=orb"
SEATS = "First", "Second", "Third", "Fourth"

rows = []
for name in ("paper-7x7-3p", "paper-7x7-4p", "classic-9x6-3p", "classic-9x6-4p"):
    # A match must have some games from the opening book, so ask for the fewest and then leave them out.
    match = evaluate(AGENT, AGENT, games=1, rules=name, empty_games=GAMES)
    games = [game for game in match.games if not game.opening]
    distinct_games = len({game.moves for game in games})
    scores = [""] * len(SEATS)
    for seat in range(Rules.parse(name).players):
        scores[seat] = f"{statistics.mean(game.score(seat) for game in games):.1%}"
    rows.append((name, distinct_games, *scores))
print(Table("", ("Rules", "Distinct games", *SEATS), rows).markdown())
