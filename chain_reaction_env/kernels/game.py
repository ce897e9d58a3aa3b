"""The rules of Chain Reaction on bitboards. The environments, the searches and the solver use this module.

A bitboard is a board stored as five sets of cells, each with one bit for each cell. Three sets hold the binary digits
of the orb counts. The other two are the cells of the mover (the player to move), and everyone else's cells. An
operation on a set handles every cell at once, so a whole wave of explosions needs no loop.

Here the mover has just put a fourth orb in the centre of a 3x3 `paper` board. The opponent owns the cell marked x:

    orbs       fours    twos     ones     theirs
    .  . .     . . .    . . .    . . .    . . .
    3x 4 .     . 1 .    1 . .    1 . .    1 . .     the exploding cells are those in `fours`
    .  1 .     . . .    . . .    . 1 .    . . .

`wave` empties `fours`. It then shifts the set of exploding cells one step east, and adds an orb to each cell of the
shifted set by binary addition. It does the same for west, south and north. The cell to the west is captured and goes
from 3 orbs to 4, and the cell to the south goes from 1 to 2:

    .  1 .     . . .    . . .    . 1 .    . . .
    4  . 1     1 . .    . . .    . . 1    . . .     nobody else has an orb, so the explosions stop
    .  2 .     . . .    . 1 .    . . .    . . .

A larger board needs wider sets. So a function that makes a set is given an existing set, whose width it copies:
`empty_set_like(p.mine)` is the empty set, and `singleton_like(p.mine, cell)` is the set that holds just `cell`.

This file covers two players, and `party.py` covers three or more. Code that must work with any number of players calls
`turns.py`, which chooses between the two.

JAX also runs the functions marked `@portable`, but JAX cannot branch on a position. So wherever a condition depends on
the position, those functions use `&`, `|` and `kept_if` in place of `and`, `or` and `if`.
"""

import functools
from typing import Any, NamedTuple

import numpy as np

from .cells import Cells, count, digest, empty_set_like, has, kept_if, read, rest, singleton_like, write
from .chance import scramble
from .compiler import inlined, portable, type_has

Row = Any  # one element of a structured array
AnyBitboard = Any  # a `Bitboard`, or a `party.Party`, which has the same five fields and more
Grid = Row  # the fixed facts of a board: see `make_grid`
GRID_SETS = ("all", "has_east", "has_west", "threes", "pairs")
# The attributes that are copied from a `Variant`. They say whether a player may still choose an empty cell after their
# first move, and whether a first move places three orbs.
GRID_TRAITS = ("any_empty_cell", "opens_with_three")


class Bitboard(NamedTuple):
    """A board from the side of the player to move. A cell holds ones + 2 * twos + 4 * fours orbs."""

    ones: Cells
    twos: Cells
    fours: Cells  # empty on a stable board, which is one where no cell has reached its critical mass
    mine: Cells
    theirs: Cells


@functools.cache
def bitboard_dtype(words: int) -> np.dtype:
    return np.dtype([(field, "<u8", (words,)) for field in Bitboard._fields], align=True)


@functools.cache
def _grid_dtype(words: int, loses_surplus: bool) -> np.dtype:
    # Under some rules, an exploding cell loses its surplus orbs. An extra field marks those rules, so that Numba can
    # recognise them from the type alone: see `loses_surplus` below.
    # The extra field comes first. If it came last, the marked type would begin with all the fields of the unmarked
    # type, and Numba could confuse the two.
    mark = [("loses_surplus", "?")] if loses_surplus else []
    sets = [(field, "<u8", (words,)) for field in GRID_SETS]
    sizes = [("cols", "i8"), ("cells", "i8"), ("players", "i8")]
    flags = [(field, "?") for field in GRID_TRAITS]
    return np.dtype([*mark, *sets, *sizes, *flags], align=True)


def pack(flags: np.ndarray, words: int) -> np.ndarray:
    """Pack flags of shape (..., cells) into sets of cells, as a uint64 array of shape (..., words)."""
    padded = np.zeros((*flags.shape[:-1], 64 * words), bool)
    padded[..., : flags.shape[-1]] = flags
    return np.packbits(padded, axis=-1, bitorder="little").view("<u8")


def make_grid(critical_mass: np.ndarray, variant: Any, players: int, words: int, loses_surplus: bool) -> np.ndarray:
    """Make an array that holds one Grid.

    `threes` and `pairs` are the cells that explode at 3 orbs and at 2 orbs. `has_east` and `has_west` are the cells
    that have a neighbour on that side. `words` is the number of 64-bit words in a set of cells.
    """
    cols = critical_mass.shape[1]
    masses = critical_mass.ravel()
    column = np.arange(masses.size) % cols
    every_cell = np.ones(masses.size, bool)
    has_east = column < cols - 1
    has_west = column > 0
    sets = (every_cell, has_east, has_west, masses == 3, masses == 2)  # in the order of GRID_SETS
    traits = [getattr(variant, name) for name in GRID_TRAITS]
    packed_sets = [pack(flags, words) for flags in sets]
    mark = [True] if loses_surplus else []  # the value of the extra field: see `_grid_dtype`
    values = *mark, *packed_sets, cols, masses.size, players, *traits
    return np.array([values], _grid_dtype(words, loses_surplus))


# Whether an exploding cell loses the orbs beyond its critical mass. This is a constant in compiled code, so testing it
# takes no time during play.
loses_surplus = type_has("loses_surplus")  # called as loses_surplus(grid)


@inlined
def load(row: Row) -> Bitboard:
    return Bitboard(read(row.ones), read(row.twos), read(row.fours), read(row.mine), read(row.theirs))


@inlined
def store(row: Row, p: Bitboard) -> None:
    write(row.ones, p.ones)
    write(row.twos, p.twos)
    write(row.fours, p.fours)
    write(row.mine, p.mine)
    write(row.theirs, p.theirs)


@inlined
def same(a: Bitboard, b: Bitboard) -> bool:
    """Whether two stable positions are equal. Their fours are empty, and so need no comparing."""
    return not ((a.ones ^ b.ones) | (a.twos ^ b.twos) | (a.mine ^ b.mine) | (a.theirs ^ b.theirs))


@inlined
def fingerprint(p: Bitboard) -> np.uint64:
    """A 64-bit hash of a stable position. `theirs` is left out, because it follows from the other sets."""
    return scramble(scramble(scramble(digest(p.ones)) + digest(p.twos)) + digest(p.mine))


@portable
def swapped(p: Bitboard) -> Bitboard:
    """The same board from the other player's side."""
    return Bitboard(p.ones, p.twos, p.fours, p.theirs, p.mine)


@inlined
def orbs_at(p: AnyBitboard, cell: int) -> int:
    return has(p.ones, cell) + 2 * has(p.twos, cell) + 4 * has(p.fours, cell)


@inlined
def orbs(p: AnyBitboard, cells: Cells) -> int:
    """The number of orbs in `cells` of a stable position."""
    return count(p.ones & cells) + 2 * count(p.twos & cells)


@portable
def lost(p: Bitboard) -> bool:
    """Whether the mover has lost.

    A mover who owns no cell has either lost or not yet moved. If the mover has not yet moved, the opponent owns at most
    one cell. After a winning explosion, the opponent owns at least two.
    """
    none = empty_set_like(p.mine)
    # `rest` removes one cell, so it leaves something only if the opponent has at least two.
    return (p.mine == none) & (rest(p.theirs) != none)


@portable
def legal(grid: Grid, p: AnyBitboard) -> Cells:
    """The mover's legal moves, in a game that is not over."""
    free = read(grid.all) & ~p.theirs
    # Without `any_empty_cell`, a player may choose an empty cell only while they own no cell at all.
    return free if grid.any_empty_cell else (p.mine | kept_if(free, p.mine == empty_set_like(p.mine)))


@inlined
def loaded(grid: Grid, p: AnyBitboard) -> Cells:
    """The loaded cells of every player. A cell is loaded if one more orb would explode it."""
    # The three terms are: cells with 3 orbs; cells with 2 orbs that explode at 3; cells with 1 orb that explode at 2.
    return (p.ones & p.twos) | (read(grid.threes) & p.twos) | (read(grid.pairs) & p.ones)


@inlined
def near_loaded(grid: Grid, p: AnyBitboard) -> tuple[Cells, Cells]:
    """Two sets: the cells that are at most two orbs short of exploding, and those that are at most three short."""
    threes = read(grid.threes)
    pairs = read(grid.pairs)
    within_two = p.twos | (threes & p.ones) | pairs
    within_three = p.ones | p.twos | threes | pairs
    return within_two, within_three


@portable
def exploding(grid: Grid, p: Bitboard) -> Cells:
    """The cells at or above their critical mass."""
    # The terms are: cells with 4 or more orbs; cells with 3 that explode at 3; cells with 2 or 3 that explode at 2.
    return p.fours | (read(grid.threes) & p.ones & p.twos) | (read(grid.pairs) & p.twos)


@portable
def steps(grid: Grid, cells: Cells) -> tuple[Cells, Cells, Cells, Cells]:
    """Four copies of `cells`, moved one step east, west, south and north. Cells that leave the board are dropped."""
    east = (cells & read(grid.has_east)) << 1
    west = (cells & read(grid.has_west)) >> 1
    south = (cells << grid.cols) & read(grid.all)
    north = cells >> grid.cols
    return east, west, south, north


@inlined
def neighbours(grid: Grid, cells: Cells) -> Cells:
    east, west, south, north = steps(grid, cells)
    return east | west | south | north


@portable
def _add(p: AnyBitboard, cells: Cells) -> Bitboard:
    """Add one orb to each of `cells`, and give those cells to the mover. This is a binary adder for all the cells."""
    carry = p.ones & cells
    fours = p.fours | (p.twos & carry)
    return Bitboard(p.ones ^ cells, p.twos ^ carry, fours, p.mine | cells, p.theirs & ~cells)


@portable
def place(grid: Grid, p: AnyBitboard, move: Cells) -> Bitboard:
    """The board once the orb has landed, before anything explodes."""
    b = _add(p, move)
    # Under `opens_with_three`, a player's first move adds two more orbs, which sets the cell's bit in `twos`.
    opening = kept_if(move, grid.opens_with_three & (p.mine == empty_set_like(move)))
    return Bitboard(b.ones, b.twos | opening, b.fours, b.mine, b.theirs)


@portable
def unsettled(p: Bitboard, full: Cells) -> bool:
    """Whether another wave follows. `full` is the set of cells at or above their critical mass.

    The explosions stop once the mover has taken every enemy cell.
    """
    return (full != empty_set_like(full)) & (p.theirs != empty_set_like(full))


@portable
def wave(grid: Grid, p: Bitboard, full: Cells) -> Bitboard:
    """Explode all the cells in the set `full` at once.

    No cell ever holds twice its critical mass, so subtracting that mass once always brings a cell below it.
    """
    if loses_surplus(grid):
        ones = p.ones & ~full
        twos = p.twos & ~full
    else:
        # Subtract each full cell's critical mass:
        #     4: clear its bit in `fours`, which `emptied` does below
        #     3: add 1, which may carry into `twos`, and then subtract 4
        #     2: flip its bit in `twos`
        threes = full & read(grid.threes)
        ones = p.ones ^ threes
        twos = p.twos ^ (p.ones & threes) ^ (full & read(grid.pairs))
    emptied = Bitboard(ones, twos, empty_set_like(full), p.mine & (ones | twos), p.theirs)  # an empty cell has no owner
    east, west, south, north = steps(grid, full)
    return _add(_add(_add(_add(emptied, east), west), south), north)


@inlined
def settled(grid: Grid, board: Bitboard) -> Bitboard:
    """The board after all its waves of explosions have finished."""
    full = exploding(grid, board)
    while unsettled(board, full):
        board = wave(grid, board, full)
        full = exploding(grid, board)
    return board


@inlined
def cascade(grid: Grid, p: AnyBitboard, move: Cells) -> Bitboard:
    """The board after a legal move and all its explosions, still from the mover's side. `move` is a set of one cell."""
    return settled(grid, place(grid, p, move))


@inlined
def play(grid: Grid, p: Bitboard, move: Cells) -> Bitboard:
    """The position after a legal move between two players, from the next mover's side."""
    return swapped(cascade(grid, p, move))


@inlined
def play_cell(grid: Grid, p: Bitboard, cell: int) -> Bitboard:
    """Like `play`, but the move is a cell's number instead of a set that holds the cell."""
    return play(grid, p, singleton_like(p.mine, cell))
