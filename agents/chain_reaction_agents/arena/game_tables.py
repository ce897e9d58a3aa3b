"""Saving games as a CSV file."""

from collections.abc import Iterable, Sequence

from chain_reaction_env.plumbing.paths import FilePath

from ..plumbing import marks
from ..plumbing.outputs import write_file
from ..reporting.tables import Table
from .records import Game


def save_csv(games: Iterable[Game], path: FilePath, overwrite: bool = False) -> None:
    """Write a CSV file with one row for each game.

    The columns follow the fields of `Game`. A field with a value for each player gets numbered columns, such as
    `seconds_0` and `seconds_1`.
    """
    games = list(games)
    players = max((game.rules.players for game in games), default=2)

    def columns(name: str) -> list[str]:
        return [f"{name}_{seat}" for seat in range(players)]

    def pad_to_all_seats(values: Sequence[object]) -> list[object]:
        """One value for each numbered column. A game with fewer than `players` players is padded with None."""
        return [*values, *[None] * (players - len(values))]

    def row(game: Game) -> list[object]:
        facts = game.seed, game.number, game.opening, len(game.moves), game.result, game.winner
        moves = " ".join(map(str, game.moves))
        values = [game.rules, *pad_to_all_seats(game.agents), *facts, *pad_to_all_seats(game.seconds), moves]
        return (values + pad_to_all_seats(game.out_at)) if players > 2 else values

    fact_names = "seed", "number", "opening", "plies", "result", "winner"
    header = ["rules", *columns("player"), *fact_names, *columns("seconds"), "moves"]
    if players > 2:
        header += columns("out_at")
    write_file(path, marks.GAMES_CSV, Table("Games", header, list(map(row, games))).csv(), overwrite)
