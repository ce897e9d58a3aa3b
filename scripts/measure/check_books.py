"""Check the shipped opening books, and print the table of them that is in docs/baselines.md.

    python scripts/measure/check_books.py [RULES]...

There are two checks. Training should rarely reach a book's evaluation openings, so the script counts how many of them
self-play reaches. An opening should favour neither player, so it also measures the score of the player to move when
an agent plays against itself.
"""

import sys

import numpy as np

from chain_reaction_agents import evaluate
from chain_reaction_agents.arena.matches.exposure import share_reached
from chain_reaction_agents.reporting.tables import Table
from chain_reaction_env import IDS, Book, Positions, Rules, make_agent

HEADER = (
    "Book",
    "Plies",
    "Self-play by",
    "Reached from training openings",
    "Reached from the empty board",
    'Reached with `start="mixed"`',
    "Mover, Orb",
    "Mover, Cell",
)


def mover_score(book: Book, heuristic: str) -> float:
    """Return the mean score of the player who moves first after an opening, when minimax plays both sides."""
    depth = 5 if book.rules == Rules.paper() else 3
    agent = f"minimax:depth={depth},heuristic={heuristic}"
    games = evaluate(agent, agent, 2 * len(book.evaluation), rules=book.rules, empty_games=0).games
    # `game.opening` is the number of moves in the opening, so its parity is the seat that moves next.
    return np.mean([game.score(game.opening % 2) for game in games])


def table_row(rules: Rules) -> list[object]:
    book = Book.shipped(rules)
    lengths = [len(opening) for opening in book.evaluation]
    if rules.variant == "paper":
        agent = "value:depth=1"
        max_plies = 200
    else:
        agent = "search:depth=1"
        # Every classic move adds one orb to the board, so a game that is longer than an opening cannot reach it.
        max_plies = max(lengths)

    row = [rules, f"{min(lengths)} to {max(lengths)}", f"`{agent}`"]
    for starts in book.positions("training"), Positions.initial(rules, 1), book.mixed():
        row.append(f"{share_reached(book, make_agent(agent), starts, max_plies):.2%}")
    for heuristic in "orb", "cell":
        row.append(f"{mover_score(book, heuristic):.1%}")
    return row


rows = [table_row(Rules.parse(name)) for name in sys.argv[1:] or IDS]
print(Table("", HEADER, rows).markdown())
