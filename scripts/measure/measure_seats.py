"""Which seat is favoured with three and four players, for docs/rules.md:

python scripts/measure/measure_seats.py [GAMES]
"""

import sys

from chain_reaction_agents import evaluate
from chain_reaction_agents.reporting.tables import Table

GAMES = int(sys.argv[1]) if sys.argv[1:] else 4800
AGENT = "minimax:depth=2,heuristic=orb"

rows = []
for rules in ("paper-7x7-3p", "paper-7x7-4p", "classic-9x6-3p", "classic-9x6-4p"):
    games = [game for game in evaluate(AGENT, AGENT, 1, rules=rules, empty_games=GAMES).games if not game.opening]
    scores = [sum(game.score(seat) for game in games) / len(games) for seat in range(len(games[0].agents))]
    rows.append((rules, len({game.moves for game in games}), *(f"{score:.1%}" for score in scores), "")[:6])
print(Table("", ("Rules", "Distinct games", "First", "Second", "Third", "Fourth"), rows).markdown())
