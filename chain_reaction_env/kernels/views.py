"""Bitboards as arrays: observations, masks and boards."""

import numpy as np

from .cells import Cells, first_cell, has, read, rest, word, word_count
from .compiler import inlined, kernel
from .game import Grid, Position, legal, load, lost, orbs_at

PLANES = 7


@inlined
def _mark(cells: Cells, out: np.ndarray) -> None:
    out.fill(0)
    for index in range(word_count(cells)):
        part = word(cells, index)
        while part:
            out[64 * index + first_cell(part)] = 1
            part = rest(part)


@inlined
def write_observation(grid: Grid, p: Position, blank: np.ndarray, out: np.ndarray) -> None:
    """`blank` is the empty board's observation. Both arrays are (planes, rows, cols)."""
    source, target = blank.flat, out.flat
    for index in range(blank.size):
        target[index] = source[index]
    for index in range(word_count(p.mine)):
        occupied, theirs = word(p.mine | p.theirs, index), word(p.theirs, index)
        two_or_more, three_or_more = word(p.twos | p.fours, index), word((p.ones & p.twos) | p.fours, index)
        while occupied:
            cell = first_cell(occupied)
            plane = has(two_or_more, cell) + has(three_or_more, cell) + 3 * has(theirs, cell)
            target[plane * grid.cells + 64 * index + cell] = 1
            occupied = rest(occupied)


@inlined
def write_mask(grid: Grid, p: Position, over: bool, out: np.ndarray) -> None:
    _mark(read(grid.all) if over else legal(grid, p), out)


@kernel
def observations(grids: np.ndarray, records: np.ndarray, blank: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(records)):
        write_observation(grids[0], load(records[i]), blank, out[i])


@kernel
def masks(grids: np.ndarray, records: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(records)):
        p = load(records[i])
        write_mask(grids[0], p, lost(p), out[i])


@kernel
def boards(records: np.ndarray, out: np.ndarray) -> None:
    """Fill (positions, cells) with orb counts, positive for the mover."""
    for i in range(len(records)):
        p = load(records[i])
        for cell in range(out.shape[1]):
            out[i, cell] = orbs_at(p, cell) * (1 - 2 * has(p.theirs, cell))
