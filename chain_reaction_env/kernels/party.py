"""The rules for three to eight players.

A move is played as in a two-player game, with the mover (the player to move) against everyone else. This module adds
the owner of each cell and the order of turns. A seat is a player's number, and a seat is out once its player has lost
all their orbs. `Cells` is a set of cells, stored with one bit for each cell.
"""

import functools
from typing import NamedTuple

import numpy as np

from . import game
from .cells import Cells, empty_set_like, read, write
from .compiler import inlined, integer
from .game import Bitboard, Grid, Row


class Party(NamedTuple):
    """A `Bitboard` with each cell's owner, the mover's seat and the seats that are out.

    The owner's seat is stored as three binary digits: it is seat_ones + 2 * seat_twos + 4 * seat_fours.
    """

    ones: Cells
    twos: Cells
    fours: Cells
    mine: Cells
    theirs: Cells
    seat_ones: Cells
    seat_twos: Cells
    seat_fours: Cells
    mover: int
    out: int  # a bit for each seat that is out


@functools.cache
def party_dtype(words: int) -> np.dtype:
    # `mover` and `out` come first. Otherwise this type would begin with the same fields as the two-player type, and
    # Numba could confuse the two.
    cell_sets = [(field, "<u8", (words,)) for field in Party._fields[:-2]]  # every field but `mover` and `out`
    return np.dtype([("mover", "i4"), ("out", "i4"), *cell_sets], align=True)


@inlined
def load(row: Row) -> Party:
    p = game.load(row)
    digits = read(row.seat_ones), read(row.seat_twos), read(row.seat_fours)  # the binary digits of the owners' seats
    return Party(
        p.ones, p.twos, p.fours, p.mine, p.theirs, digits[0], digits[1], digits[2], integer(row.mover), integer(row.out)
    )


@inlined
def store(row: Row, p: Party) -> None:
    game.store(row, Bitboard(p.ones, p.twos, p.fours, p.mine, p.theirs))
    write(row.seat_ones, p.seat_ones)
    write(row.seat_twos, p.seat_twos)
    write(row.seat_fours, p.seat_fours)
    row.mover = p.mover
    row.out = p.out


@inlined
def cells_of(p: Party, seat: int) -> Cells:
    """The cells that `seat` owns: the occupied cells whose three owner digits match the digits of `seat`."""
    cells = (p.mine | p.theirs) & (p.seat_ones if seat & 1 else ~p.seat_ones)
    return cells & (p.seat_twos if seat & 2 else ~p.seat_twos) & (p.seat_fours if seat & 4 else ~p.seat_fours)


@inlined
def seen_by(p: Party, seat: int, out: int) -> Party:
    """The same board with `seat` as the mover, and with `out` as the seats that are out."""
    mine = cells_of(p, seat)
    theirs = (p.mine | p.theirs) & ~mine
    return Party(p.ones, p.twos, p.fours, mine, theirs, p.seat_ones, p.seat_twos, p.seat_fours, seat, out)


@inlined
def over(p: Party) -> bool:
    """Whether the game is over. `play` marks a finished game by giving the turn to a seat that is out."""
    return ((p.out >> p.mover) & 1) == 1


@inlined
def _digit_after_move(digit: Cells, board: Bitboard, bit: int) -> Cells:
    """Update one binary digit of the owners' seats after a move.

    `digit` is the set of cells in which that digit is 1. The other players' cells keep their digit. The mover's cells
    get the matching digit of the mover's seat, which is 1 if `bit` is not 0.
    """
    return (digit & board.theirs) | (board.mine if bit else empty_set_like(digit))


@inlined
def play(grid: Grid, p: Party, move: Cells) -> Party:
    """The position after a legal move, from the next mover's side."""
    board = game.cascade(grid, p, move)
    mover = p.mover
    out = p.out
    seat_ones = _digit_after_move(p.seat_ones, board, mover & 1)
    seat_twos = _digit_after_move(p.seat_twos, board, mover & 2)
    seat_fours = _digit_after_move(p.seat_fours, board, mover & 4)
    after = Party(
        board.ones, board.twos, board.fours, board.mine, board.theirs, seat_ones, seat_twos, seat_fours, mover, out
    )
    # After a capture, any player with no cells is out. Nothing can be captured in the first round, so a player who has
    # not moved yet is safe.
    if board.theirs != p.theirs:
        for seat in range(grid.players):
            has_no_cells = not cells_of(after, seat)
            out |= has_no_cells << seat  # sets the seat's bit if it has no cells
    # Find the next seat that is still in the game. If only the mover is left, the game is over. The turn then passes
    # to the seat after the mover's, although that seat is out: see `over`.
    seat_after_mover = mover + 1 if mover + 1 < grid.players else 0
    seat = seat_after_mover
    while (out >> seat) & 1:
        seat = seat + 1 if seat + 1 < grid.players else 0
    next_mover = seat_after_mover if seat == mover else seat
    return seen_by(after, next_mover, out)
