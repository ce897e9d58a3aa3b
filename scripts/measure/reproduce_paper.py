"""The tables of docs/paper.md: python scripts/measure/reproduce_paper.py [GAMES]"""

import statistics
import sys

from chain_reaction_agents import Game, evaluate
from chain_reaction_agents.reporting.tables import Table, duration

GAMES = int(sys.argv[1]) if sys.argv[1:] else 4000
ORB = "minimax:heuristic=orb"
CELL = "minimax:heuristic=cell"
SEATS = ("first", "second")


def from_empty(agent: str, opponent: str, games: int = GAMES) -> list[list[Game]]:
    """The games by `agent`'s seat."""
    played = [game for game in evaluate(agent, opponent, 2, empty_games=games, threads=1).games if not game.opening]
    return [[game for game in played if game.number % 2 == seat] for seat in (0, 1)]


def measures(games: list[Game], seat: int) -> tuple[str, ...]:
    """The paper's three: the winner, the move count (as rounds) and the time."""
    wins = sum(game.winner == seat for game in games)
    low, middle, high = statistics.quantiles([(len(game.moves) + 1) // 2 for game in games] * 2, n=10)[::4]
    seconds = statistics.mean(sum(game.seconds) for game in games)
    distinct = len({game.moves for game in games})
    return (
        f"{wins:,} of {len(games):,} ({wins / len(games):.1%})",
        f"{distinct:,}",
        f"{middle:.0f} ({low:.0f} to {high:.0f})",
        duration(seconds),
    )


def show(title: str, header: tuple[str, ...], rows: list[tuple[object, ...]]) -> None:
    print(f"{title}\n\n{Table(title, header, rows).markdown()}\n", flush=True)


OURS = "Our wins", "Distinct", "Our rounds", "Time a game"
PAPER_ROUNDS = {"II, Orb": (ORB, "17, 10, 10", "8, 13, 16"), "IV, Cell": (CELL, "16, 4, 22", "8, 16, 12")}
rows: list[tuple[object, ...]] = [
    (f"{table} {SEATS[seat]}", "3 of 3", counts[seat], *measures(games, seat))
    for table, (agent, *counts) in PAPER_ROUNDS.items()
    for seat, games in enumerate(from_empty(agent, "random"))
]
show("Tables II and IV", ("Table", "Paper's wins", "Paper's moves", *OURS), rows)

rows = []
for ties, games in (("first", 2), ("random", GAMES)):
    by_seat = from_empty(f"{ORB},ties={ties}", f"{CELL},ties={ties}", games)
    for name, moves, played in zip(("Orb, Cell", "Cell, Orb"), (15, 29), by_seat, strict=True):
        rows.append((name, ties, "1 of 1", moves, *measures(played, 1)))
for name, agent in (("Orb, Orb", ORB), ("Cell, Cell", CELL)):
    rows.append(
        (name, "random", "", "", *measures([game for seat in from_empty(agent, agent, GAMES // 2) for game in seat], 1))
    )
show("Table V: the second player's wins", ("First, second", "Ties", "Paper's wins", "Paper's moves", *OURS), rows)

rows = []
DEPTH_3 = "minimax:depth=3,heuristic=orb"
for rules, agent, opponent in [
    ("paper-5x5", CELL, ORB),
    ("paper-5x5", ORB, ORB),
    ("paper-5x5", CELL, CELL),
    ("paper-5x5-lost", CELL, ORB),
    ("paper-5x5-lost", ORB, ORB),
    ("paper-5x5-lost", CELL, CELL),
    *(
        (rules, DEPTH_3, other)
        for rules in ("classic-5x5", "classic-9x6")
        for other in ("random", "minimax:depth=3", DEPTH_3)
    ),
]:
    match = evaluate(
        agent, opponent, GAMES if rules.startswith("paper") else GAMES // 2, rules=rules, empty_games=GAMES // 2
    )
    mover = statistics.mean(game.score(game.opening % 2) for game in match.games if game.opening)
    score = "{:.1%} ({:.1%} to {:.1%})".format(match.score, *match.interval)
    empty = [f"{tally.win_rate:.1%}" for tally in match.empty_board]
    rows.append((rules, f"`{agent}`", f"`{opponent}`", score, f"{match.distinct_games:,}", f"{mover:.1%}", *empty))
header = "Rules", "Agent", "Opponent", "Book score", "Distinct", "Mover's score", "Empty, first", "Empty, second"
show("On balanced openings, and the classic setting", header, rows)
