"""Turn order for compiled code, with any number of players: whose move it is, who is out, and the points paid.

A seat is a player's number, and the mover is the player to move. `p` is a position: a `game.Bitboard` for two players,
or a `party.Party` for more. A row is a position that is stored in an array. A routine is a compiled function that only
compiled code calls.

Most functions here have two versions, one for two players and one for more. The compiler picks a version by the type
of the position, so the choice costs no time during play. A two-player position does not record its mover, so the
caller passes the mover's seat as `player`.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from . import game, party
from .cells import Cells, has, singleton_like
from .compiler import by_type, inlined, integer
from .game import AnyBitboard, Grid, legal


def _is_party(kind: Any) -> bool:
    """Whether the Numba type `kind` is a `Party`, or a row that stores a `Party`. Both have a `mover` field."""
    return "mover" in getattr(kind, "fields", ())


def _by_player_count(two: Callable[..., Any], more: Callable[..., Any]) -> Callable[..., Any]:
    """Make a routine that runs `more` if any argument is a `Party` or a `Party`'s row, and otherwise runs `two`."""
    return by_type(lambda *kinds: more if any(map(_is_party, kinds)) else two)


# The comments in brackets give each routine's arguments.
load = _by_player_count(game.load, party.load)  # (row)
store = _by_player_count(game.store, party.store)  # (row, p)
play = _by_player_count(game.play, party.play)  # (grid, p, move)
over = _by_player_count(game.lost, party.over)  # (p)
# The number of players
players = _by_player_count(inlined(lambda grid, p: 2), inlined(lambda grid, p: grid.players))
# The seat to move in `p`, which is the position after a move by `player`
next_player = _by_player_count(inlined(lambda p, player: player ^ 1), inlined(lambda p, player: p.mover))
# A bit for each seat that is out. With two players, only the loser is ever out, and it is then the loser's turn.
seats_out = _by_player_count(
    inlined(lambda p, player: integer(game.lost(p)) << player), inlined(lambda p, player: p.out)
)
# The position as seen from the side of `seat`
seen_by = _by_player_count(
    inlined(lambda p, player, seat: p if seat == player else game.swapped(p)),
    inlined(lambda p, player, seat: party.seen_by(p, integer(seat), p.out)),
)
# The cells of the player who sits `turns_later` seats after the mover, where `turns_later` is at least 1
rival_cells = _by_player_count(
    inlined(lambda grid, p, turns_later: p.theirs),
    inlined(lambda grid, p, turns_later: party.cells_of(p, (p.mover + turns_later) % grid.players)),
)


@inlined
def play_cell(grid: Grid, p: AnyBitboard, cell: int) -> AnyBitboard:
    move: Cells = singleton_like(p.mine, cell)
    return play(grid, p, move)


@inlined
def accepts(grid: Grid, p: AnyBitboard, cell: int) -> bool:
    """Whether `cell` is a legal move. It may be any integer, even one that is off the board."""
    return 0 <= cell < grid.cells and not over(p) and has(legal(grid, p), cell) == 1


@inlined
def pay(points: np.ndarray, seat_count: int, out_before: int, out_after: int) -> None:
    """Update each seat's entry in `points` when players go out of the game.

    `out_before` has a bit for each seat that was already out, and `out_after` has a bit for each seat that is out now.
    A survivor gains a point for each player who has just gone out, and each of those players loses a point for each
    survivor. A point is worth a reward of 1 / (seat_count - 1).
    """
    leavers = survivors = 0
    just_out = out_after ^ out_before
    for seat in range(seat_count):
        leavers += (just_out >> seat) & 1
        survivors += (~out_after >> seat) & 1
    for seat in range(seat_count):
        if not (out_before >> seat) & 1:
            points[seat] += -survivors if (out_after >> seat) & 1 else leavers
