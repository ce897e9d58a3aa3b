"""The features that `observation="features-v2"` adds to the 87 of `observation="features"`.

They describe the board around a move, before the move is played. The cells near the move are counted by ring, so
that no direction on the board is favoured:

    o o t o o       b  beside
    o d b d o       d  diagonal
    t b * b t       t  two_away
    o d b d o       o  outer
    o o t o o

The move is at *. A cell is loaded if one more orb would explode it, two short if it needs two more, and three short if
it needs at least three.

Saved models depend on the order and the meaning of these numbers. docs/features.md describes each.
"""

from typing import NamedTuple

import numpy as np

from .cells import Cells, count, first_cell
from .chains import all_exploding, by_orbs_short
from .columns import CELL, UNITS, Column, add
from .compiler import inlined, routine
from .game import Bitboard, Grid, loaded, neighbours, orbs, steps

_FARTHEST_EDGE = 3  # an edge that is further away counts as this far


class Rings(NamedTuple):
    beside: Cells
    diagonal: Cells
    two_away: Cells
    outer: Cells


class Ring(NamedTuple):
    """How many of each side's cells in one ring are loaded, two short and three short."""

    my_loaded: int
    my_two_short: int
    my_three_short: int
    their_loaded: int
    their_two_short: int
    their_three_short: int


class Edges(NamedTuple):
    """The number of cells between the move and the nearest edge, along each axis. The smaller number is first."""

    edge_near: int
    edge_far: int


class Blast(NamedTuple):
    """The explosions that the move's cell would set off, if it exploded now."""

    blast_size: int  # the cells that would explode
    blast_orbs: int  # the opponent's orbs in those cells and beside them


_RING_NAMES = tuple(f"{ring}_{name}" for ring in Rings._fields for name in Ring._fields)
NAMES = (*_RING_NAMES, *Edges._fields, *Blast._fields, "filled", "board")
_RING_SIZE = len(Ring._fields)
_EDGES, _BLAST, _FILLED = map(NAMES.index, ("edge_near", "blast_size", "filled"))


@inlined
def _step_sideways(grid: Grid, cells: Cells) -> Cells:
    """The neighbours of `cells` to the east and west."""
    east, west, _, _ = steps(grid, cells)
    return east | west


@inlined
def _step_vertically(grid: Grid, cells: Cells) -> Cells:
    """The neighbours of `cells` to the south and north."""
    _, _, south, north = steps(grid, cells)
    return south | north


@inlined
def _rings(grid: Grid, move: Cells) -> Rings:
    sideways = _step_sideways(grid, move)
    vertical = _step_vertically(grid, move)
    beside = sideways | vertical
    diagonal = _step_vertically(grid, sideways)
    # Two steps also lead back to the cell where they began, so that cell is removed.
    two_sideways = _step_sideways(grid, sideways) & ~move
    two_vertical = _step_vertically(grid, vertical) & ~move
    # The outer ring is the cells a knight's move away, and the four corners of the 5x5 square.
    knights = _step_vertically(grid, two_sideways) | _step_sideways(grid, two_vertical)
    corners = _step_vertically(grid, _step_vertically(grid, two_sideways)) & ~two_sideways
    return Rings(beside, diagonal, two_sideways | two_vertical, knights | corners)


@inlined
def _ring(grid: Grid, p: Bitboard, ring: Cells) -> Ring:
    my_one, my_two, my_three = by_orbs_short(grid, p, p.mine & ring)
    their_one, their_two, their_three = by_orbs_short(grid, p, p.theirs & ring)
    return Ring(count(my_one), count(my_two), count(my_three), count(their_one), count(their_two), count(their_three))


@inlined
def _edges(grid: Grid, move: Cells) -> Edges:
    row, col = divmod(first_cell(move), grid.cols)
    rows = grid.cells // grid.cols
    vertical = min(row, rows - 1 - row, _FARTHEST_EDGE)
    horizontal = min(col, grid.cols - 1 - col, _FARTHEST_EDGE)
    return Edges(min(vertical, horizontal), max(vertical, horizontal))


@inlined
def _blast(grid: Grid, p: Bitboard, move: Cells) -> Blast:
    exploding = all_exploding(grid, p, loaded(grid, p), move)
    hit = exploding | neighbours(grid, exploding)
    # The factor CELL puts the number of cells on about the same scale as the number of orbs.
    return Blast(CELL * count(exploding), orbs(p, hit & p.theirs))


@routine
def write_surroundings(grid: Grid, p: Bitboard, move: Cells, out: np.ndarray, start: int, stride: int) -> None:
    """Add the features of a legal move's surroundings to `out`. Their places in `out` must hold 0 beforehand.

    The first feature is at the flat index `start`, and the features are `stride` apart.
    """
    # The last argument of a `Column` is a weight, by which `add` multiplies the features.
    plain = Column(out, start, stride, np.float32(1))
    halved = Column(out, start, stride, np.float32(0.5))
    # UNITS is 4, so this weight divides a count by a quarter of the number of cells.
    in_quarter_boards = Column(out, start, stride, np.float32(UNITS / grid.cells))
    rings = _rings(grid, move)
    for i in range(len(rings)):
        add(halved, i * _RING_SIZE, _ring(grid, p, rings[i]))
    add(halved, _EDGES, _edges(grid, move))
    add(in_quarter_boards, _BLAST, _blast(grid, p, move))
    filled = count(p.mine | p.theirs) / grid.cells
    # The last two features are `filled` and `board`. `board` is the number of orbs in the move's cell.
    add(plain, _FILLED, (filled, float(orbs(p, move))))
