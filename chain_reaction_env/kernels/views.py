"""Converts bitboards (packed positions: see `game.py`) to arrays: observations, masks and boards.

A writer is a function that writes one kind of observation into one row of a contiguous array. A plane is a board-sized
layer of an observation, and `size` is the number of cells. A set of cells is stored in 64-bit words, with one bit for
each cell. A kernel is a compiled function that Python calls.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from .cells import Cells, bits, first_cell, has, read, rest, word, word_count
from .compiler import by_type, inlined, kernel
from .game import AnyBitboard, Grid, Row, legal, orbs_at
from .stores import copy_floats, put_bytes, put_floats
from .turns import load, over, players, rival_cells, seen_by, store

View = Row  # how observations are written: see `make_view`

# `_BYTES_OF[byte]` is a uint64 in which each of the eight bits has become a whole byte: 0b1011 gives 0x01000101.
_BYTES_OF = np.unpackbits(np.arange(256, dtype=np.uint8), bitorder="little").view("<u8")
_WRITERS: dict[str, Callable[..., None]] = {}


def make_view(writer: Callable[..., None], critical_mass: np.ndarray, words: int, fitted: bool) -> np.ndarray:
    """Make an array that holds one View, the record that tells a kernel which writer to use.

    A kernel that took the writer itself as an argument could not be cached on disk. Instead, the view has a field that
    is named after the writer. Each writer thus gives the view a different type, and Numba compiles a kernel separately
    for each type, on first use.

    The field `masses` holds the critical masses divided by 4, which are the last plane of a "planes" observation. If
    the view is `fitted`, that field has exactly one element for each cell, so the board's size is part of the type too.
    Otherwise the field has `64 * words` elements, one for each bit in a set of cells.
    """
    _WRITERS[writer.__name__] = writer
    room = critical_mass.size if fitted else 64 * words
    view = np.zeros(1, [("masses", "f4", (room,)), (writer.__name__, "u1")])
    view["masses"][0, : critical_mass.size] = critical_mass.ravel() / 4
    return view


@inlined
def size_of(grid: Grid, view: View) -> int:
    """The number of cells. With a fitted view the compiler knows it, and so can unroll the loops over the cells."""
    # In a view that is not fitted, `masses` is padded to a multiple of 64. So any other length is the number of cells.
    may_be_padded = len(view.masses) % 64 == 0
    return grid.cells if may_be_padded else len(view.masses)


@inlined
def _word(cells: Cells, index: int) -> np.uint64:
    return bits(word(cells, index))


@inlined
def _as_bytes(part: np.uint64, offset: int) -> np.uint64:
    """Spread the eight bits of `part` that start at bit `offset` over eight bytes: 0b1011 gives 0x01000101."""
    return _BYTES_OF[(part >> np.uint64(offset)) & np.uint64(255)]


@inlined
def _cells_by_orb_count(p: AnyBitboard) -> tuple[Cells, Cells, Cells]:
    """The cells with 1, with 2, and with 3 or more orbs."""
    one = p.ones & ~(p.twos | p.fours)
    two = p.twos & ~(p.ones | p.fours)
    three_or_more = (p.ones & p.twos) | p.fours
    return one, two, three_or_more


@inlined
def _write_plane(size: int, cells: Cells, out: np.ndarray, start: int) -> None:
    """Write `cells` as a plane of float32 ones and zeros, starting at the flat index `start`.

    It writes four floats at a time, so up to three may spill into the next plane. That plane must be written later.
    """
    for index in range(word_count(cells)):
        part = _word(cells, index)
        for offset in range(0, min(64, size - 64 * index), 4):
            put_floats(out, start + 64 * index + offset, part >> np.uint64(offset))


@inlined
def write_orb_planes(size: int, p: AnyBitboard, owned: Cells, out: np.ndarray, start: int) -> None:
    """Write three planes, starting at the flat index `start`: the `owned` cells with 1, 2, and 3 or more orbs."""
    one, two, three = _cells_by_orb_count(p)
    _write_plane(size, one & owned, out, start)
    _write_plane(size, two & owned, out, start + size)
    _write_plane(size, three & owned, out, start + 2 * size)


def write_planes(view: View, grid: Grid, p: AnyBitboard, out: np.ndarray, row: int) -> None:
    """Write three planes of orbs for each player, starting with the mover, and then the plane of critical masses."""
    size = size_of(grid, view)
    start = row * (3 * players(grid, p) + 1) * size
    write_orb_planes(size, p, p.mine, out, start)
    for turns_later in range(1, players(grid, p)):
        write_orb_planes(size, p, rival_cells(grid, p, turns_later), out, start + 3 * turns_later * size)
    start += 3 * players(grid, p) * size
    for cell in range(0, size - 4, 4):
        copy_floats(view.masses, cell, out, start + cell)
    # The last four floats may overlap the previous four, so that nothing is written past the end of the plane.
    copy_floats(view.masses, size - 4, out, start + size - 4)


def write_board(view: View, grid: Grid, p: AnyBitboard, out: np.ndarray, row: int) -> None:
    size = size_of(grid, view)
    put_board(size, p, out, row * size)


def write_position(view: View, grid: Grid, p: AnyBitboard, out: np.ndarray, row: int) -> None:
    """Store the position itself in `out`, of shape (positions, 1). A separate kernel then computes its features."""
    store(out[row, 0], p)


def _named_writer(view: Any, *_: Any) -> Callable[..., None]:
    """Find the writer whose name is one of the view's fields. This runs during compilation, on the view's type."""
    [writer] = [_WRITERS[field] for field in view.fields if field in _WRITERS]
    return writer


write_observation = by_type(_named_writer)  # (view, grid, p, out, row)


@inlined
def put_board(size: int, p: AnyBitboard, out: np.ndarray, start: int) -> None:
    """Write the orb counts as int8, starting at the flat index `start`.

    Counts are capped at 3, and the opponent's counts are negative.
    """
    for index in range(word_count(p.mine)):
        # These are the two binary digits of each count. With 4 or more orbs both are set, so the cell shows as 3.
        low = _word(p.ones | p.fours, index)
        high = _word(p.twos | p.fours, index)
        theirs = _word(p.theirs, index)
        in_word = min(64, size - 64 * index)  # the number of cells in this word
        for offset in range(0, in_word, 8):
            # Each uint64 here holds eight cells, with one byte for each.
            counts = _as_bytes(low, offset) + np.uint64(2) * _as_bytes(high, offset)
            is_theirs = _as_bytes(theirs, offset)
            at = start + 64 * index + offset
            # Negate the opponent's bytes, by flipping every bit and adding 1.
            signed_counts = (counts ^ (is_theirs * np.uint64(255))) + is_theirs
            put_bytes(out, at, signed_counts, in_word - offset)


@inlined
def write_mask(size: int, cells: Cells, out: np.ndarray, row: int) -> None:
    """Fill one row of the int8 array `out` with 1 for each of `cells`, and 0 elsewhere."""
    for index in range(word_count(cells)):
        part = _word(cells, index)
        in_word = min(64, size - 64 * index)  # the number of cells in this word
        for offset in range(0, in_word, 8):
            put_bytes(out, row * size + 64 * index + offset, _as_bytes(part, offset), in_word - offset)


@kernel
def observations(views: np.ndarray, grids: np.ndarray, bitboards: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(bitboards)):
        write_observation(views[0], grids[0], load(bitboards[i]), out, i)


@kernel
def masks(grids: np.ndarray, bitboards: np.ndarray, out: np.ndarray) -> None:
    grid = grids[0]
    for i in range(len(bitboards)):
        p = load(bitboards[i])
        # In a finished game, every cell counts as legal.
        write_mask(grid.cells, read(grid.all) if over(p) else legal(grid, p), out, i)


@kernel
def boards(bitboards: np.ndarray, out: np.ndarray) -> None:
    """Fill `out`, of shape (positions, cells), with orb counts. Only the mover's counts are positive."""
    for i in range(len(bitboards)):
        p = load(bitboards[i])
        for cell in range(out.shape[1]):
            out[i, cell] = orbs_at(p, cell) * (1 - 2 * has(p.theirs, cell))  # the factor is -1 for an opponent's cell


@kernel
def observation_for(
    views: np.ndarray, grids: np.ndarray, bitboards: np.ndarray, player: int, seat: int, out: np.ndarray
) -> None:
    """Write what player number `seat` observes in one position, in which player number `player` is to move."""
    write_observation(views[0], grids[0], seen_by(load(bitboards[0]), player, seat), out, 0)


@kernel
def owners(grids: np.ndarray, bitboards: np.ndarray, movers: np.ndarray, out: np.ndarray) -> None:
    """Fill `out`, of shape (positions, cells), with the number of each cell's owner, or -1 for an empty cell."""
    grid = grids[0]
    for i in range(len(bitboards)):
        p = load(bitboards[i])
        for cell in range(grid.cells):
            out[i, cell] = movers[i] if has(p.mine, cell) else -1
        for turns_later in range(1, players(grid, p)):
            cells = rival_cells(grid, p, turns_later) & p.theirs
            while cells:
                out[i, first_cell(cells)] = (movers[i] + turns_later) % grid.players
                cells = rest(cells)
