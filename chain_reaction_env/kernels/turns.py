"""Turn order, for kernels that take any number of players: whose move it is, who is out, and what that pays.

Each function here is a pair, and the compiler picks one by the type of the position. So two players pay nothing.
A two-player position does not hold its mover, and the caller passes that as `player`.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from . import game, party
from .cells import Cells, has, only
from .compiler import by_type, inlined, integer
from .game import AnyBitboard, Grid, legal


def _is_party(kind: Any) -> bool:
    return "mover" in getattr(kind, "fields", ())


def _pair(two: Callable[..., Any], more: Callable[..., Any]) -> Callable[..., Any]:
    return by_type(lambda *kinds: more if any(map(_is_party, kinds)) else two)


load = _pair(game.load, party.load)  # (row)
store = _pair(game.store, party.store)  # (row, p)
play = _pair(game.play, party.play)  # (grid, p, move)
over = _pair(game.lost, party.over)  # (p)
players = _pair(inlined(lambda grid, p: 2), inlined(lambda grid, p: grid.players))
# Whose move it is in `p`, which follows a move of `player`
next_player = _pair(inlined(lambda p, player: player ^ 1), inlined(lambda p, player: p.mover))
# A bit for each seat that is out
gone = _pair(inlined(lambda p, player: integer(game.lost(p)) << player), inlined(lambda p, player: p.out))
# The position from the side of `seat`
seen_by = _pair(
    inlined(lambda p, player, seat: p if seat == player else game.swapped(p)),
    inlined(lambda p, player, seat: party.seen_by(p, integer(seat), p.out)),
)
# The cells of the player who moves so many `turns_later` than the mover, from 1 up
rival = _pair(
    inlined(lambda grid, p, turns_later: p.theirs),
    inlined(lambda grid, p, turns_later: party.cells_of(p, (p.mover + turns_later) % grid.players)),
)


@inlined
def play_cell(grid: Grid, p: AnyBitboard, cell: int) -> AnyBitboard:
    move: Cells = only(p.mine, cell)
    return play(grid, p, move)


@inlined
def accepts(grid: Grid, p: AnyBitboard, cell: int) -> bool:
    """Whether any integer is a legal move."""
    return 0 <= cell < grid.cells and not over(p) and has(legal(grid, p), cell) == 1


@inlined
def pay(points: np.ndarray, seats: int, before: int, after: int) -> None:
    """Add to each seat's points, as the seats `after` are now out and `before` were.

    A survivor gains a point for each player who went out, and each of those loses one for each survivor. A
    point is a reward of 1 / (seats - 1).
    """
    leavers = survivors = 0
    for seat in range(seats):
        leavers += (after ^ before) >> seat & 1
        survivors += ~after >> seat & 1
    for seat in range(seats):
        if not before >> seat & 1:
            points[seat] += -survivors if after >> seat & 1 else leavers
