"""Repeat the paper's experiments, and print the tables of docs/paper.md.

python scripts/measure/reproduce_paper.py [GAMES]
"""

import statistics
import sys

from chain_reaction_agents import Game, evaluate
from chain_reaction_agents.reporting.tables import Table, duration

GAMES = int(sys.argv[1]) if sys.argv[1:] else 4000
ORB = "minimax:heuristic=orb"
CELL = "minimax:heuristic=cell"
OUR_COLUMNS = "Our wins", "Distinct", "Our rounds", "Time a game"


def games_by_seat(agent: str, opponent: str, games: int = GAMES) -> list[list[Game]]:
    """Play from the empty board. Return two lists: the games in which `agent` moved first, and second."""
    # A match must have some games from the opening book, so ask for the fewest and then leave them out.
    match = evaluate(agent, opponent, games=2, empty_games=games, threads=1)
    from_empty_board = [game for game in match.games if not game.opening]
    return [[game for game in from_empty_board if game.seat == seat] for seat in (0, 1)]


def our_columns(games: list[Game], seat: int) -> tuple[str, ...]:
    """Return a row's entries under `OUR_COLUMNS`, with the wins counted for the player in `seat`."""
    wins = sum(game.winner == seat for game in games)
    distinct_games = len({game.moves for game in games})
    # The paper's "moves" are rounds: a move by each player.
    rounds = [(len(game.moves) + 1) // 2 for game in games]
    deciles = statistics.quantiles(rounds * 2, n=10)  # the list is repeated, since `quantiles` refuses a single value
    low, median, high = deciles[0], deciles[4], deciles[8]  # the 10th, 50th and 90th percentiles
    seconds = statistics.mean(sum(game.seconds) for game in games)
    return (
        f"{wins:,} of {len(games):,} ({wins / len(games):.1%})",
        f"{distinct_games:,}",
        f"{median:.0f} ({low:.0f} to {high:.0f})",
        duration(seconds),
    )


def print_table(title: str, header: tuple[str, ...], rows: list[tuple[object, ...]]) -> None:
    print(f"{title}\n\n{Table(title, header, rows).markdown()}\n", flush=True)


def print_games_against_random() -> None:
    # The paper has three games in each seat, and gives the length of each.
    experiments = [
        ("II, Orb", ORB, ("17, 10, 10", "8, 13, 16")),
        ("IV, Cell", CELL, ("16, 4, 22", "8, 16, 12")),
    ]
    rows = []
    for table, agent, paper_rounds in experiments:
        for seat, games in enumerate(games_by_seat(agent, "random")):
            name = f"{table} {('first', 'second')[seat]}"
            rows.append((name, "3 of 3", paper_rounds[seat], *our_columns(games, seat)))
    print_table("Tables II and IV", ("Table", "Paper's wins", "Paper's moves", *OUR_COLUMNS), rows)


def print_games_between_heuristics() -> None:
    rows = []
    # With `ties=first` the agents are deterministic, so one game in each seat is all there is.
    for ties, count in ("first", 2), ("random", GAMES):
        orb_first, cell_first = games_by_seat(f"{ORB},ties={ties}", f"{CELL},ties={ties}", count)
        # In the paper, the second player won the one game in each order, after 15 and 29 rounds.
        rows.append(("Orb, Cell", ties, "1 of 1", 15, *our_columns(orb_first, seat=1)))
        rows.append(("Cell, Orb", ties, "1 of 1", 29, *our_columns(cell_first, seat=1)))
    for name, agent in ("Orb, Orb", ORB), ("Cell, Cell", CELL):
        as_first, as_second = games_by_seat(agent, agent, GAMES // 2)
        rows.append((name, "random", "", "", *our_columns(as_first + as_second, seat=1)))
    header = "First, second", "Ties", "Paper's wins", "Paper's moves", *OUR_COLUMNS
    print_table("Table V: the second player's wins", header, rows)


def book_row(rules: str, agent: str, opponent: str, games: int) -> tuple[object, ...]:
    match = evaluate(agent, opponent, games, rules=rules, empty_games=GAMES // 2)
    score = "{:.1%} ({:.1%} to {:.1%})".format(match.score, *match.interval)
    # `game.opening` is the number of moves in the opening, so its parity is the seat that moves next.
    mover_score = statistics.mean(game.score(game.opening % 2) for game in match.games if game.opening)
    empty_board = [f"{tally.win_rate:.1%}" for tally in match.empty_board]
    names = f"`{agent}`", f"`{opponent}`"
    return rules, *names, score, f"{match.distinct_games:,}", f"{mover_score:.1%}", *empty_board


def print_games_from_the_book() -> None:
    rows = []
    for rules in "paper-5x5", "paper-5x5-lost":
        for agent, opponent in (CELL, ORB), (ORB, ORB), (CELL, CELL):
            rows.append(book_row(rules, agent, opponent, GAMES))
    shallow_orb = "minimax:depth=3,heuristic=orb"
    for rules in "classic-5x5", "classic-9x6":
        for opponent in "random", "minimax:depth=3", shallow_orb:
            rows.append(book_row(rules, shallow_orb, opponent, GAMES // 2))
    header = "Rules", "Agent", "Opponent", "Book score", "Distinct", "Mover's score", "Empty, first", "Empty, second"
    print_table("On balanced openings, and the classic setting", header, rows)


print_games_against_random()
print_games_between_heuristics()
print_games_from_the_book()
