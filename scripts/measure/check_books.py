"""Whether the shipped books are unseen and fair, for docs/baselines.md:

python scripts/measure/check_books.py [RULES]...
"""

import sys

import numpy as np

from chain_reaction_agents import evaluate
from chain_reaction_agents.arena.matches.exposure import share_reached
from chain_reaction_agents.reporting.tables import Table
from chain_reaction_env import IDS, Book, Positions, Rules, make_agent

rows = []
for rules in map(Rules.parse, sys.argv[1:]) if sys.argv[1:] else IDS.values():
    book = Book.shipped(rules)
    learner = "value:depth=1" if rules.variant == "paper" else "search:depth=1"
    starts = book.positions("training"), Positions.initial(rules, 1), book.mixed()
    lengths = [len(opening) for opening in book.evaluation]
    plies = 200 if rules.variant == "paper" else max(lengths)  # a classic game gains an orb a ply, so never returns
    met = [f"{share_reached(book, make_agent(learner), some, plies):.2%}" for some in starts]
    movers = []
    for heuristic in ("orb", "cell"):
        agent = f"minimax:depth={5 if rules == Rules.paper() else 3},heuristic={heuristic}"
        games = evaluate(agent, agent, 2 * len(book.evaluation), rules=rules, empty_games=0).games
        movers.append(f"{np.mean([game.score(game.opening % 2) for game in games]):.1%}")
    rows.append((rules, f"{min(lengths)} to {max(lengths)}", f"`{learner}`", *met, *movers))
reached = "Reached from training openings", "Reached from the empty board", 'Reached with `start="mixed"`'
header = "Book", "Plies", "Self-play by", *reached, "Mover, Orb", "Mover, Cell"
print(Table("", header, rows).markdown())
