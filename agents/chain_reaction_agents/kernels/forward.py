"""The forward pass of `BoardNetwork`, a position at a time, so that no result depends on the batch.

Features are (cells, channels) matrices. Channels are padded with zeros to whole lanes, and cells to whole tiles.
"""

from typing import NamedTuple

import numpy as np

from chain_reaction_env.kernels.cells import Cells, first_cell, has, only, rest
from chain_reaction_env.kernels.compiler import inlined, integer, kernel, routine
from chain_reaction_env.kernels.game import Bitboard, Grid, load, loaded, neighbours, orbs_at
from chain_reaction_env.kernels.heartbeat import heartbeat

from .lanes import WIDTH, constant, get, positive_part, put, spread, total

PLANES = 7  # that the network takes: the mover's three, everyone else's three, and the critical masses
TILE = 5  # rows of a product that are kept in registers together
CHAIN = 8  # the longest chain of loaded cells that is followed
HIT_BY, CORNERS, HITS = range(3)  # whom a cell hears besides its four sides, block by block in turn


class Weights(NamedTuple):
    """Matrices are (inputs, outputs). C is the padded number of channels."""

    empty: np.ndarray  # (cells, C): each cell's features when it has no orb
    orbs: np.ndarray  # (6, C): what each of the observation's planes of orbs adds
    norms: np.ndarray  # (blocks, 2, C): scale and shift
    centre_bias: np.ndarray  # (blocks, C)
    messages: np.ndarray  # (blocks, C, 3C): to the cell itself, to its sides and further
    merge: np.ndarray  # (blocks, C, C)
    overview: np.ndarray  # (C + 1, C), with the bias last
    heads: np.ndarray  # (outputs a cell + 1, C), with the board's value last
    head_bias: np.ndarray  # (outputs a cell + 1,)
    used: np.ndarray  # (C,): 1 for a real channel, 0 for padding
    corners: np.ndarray  # int64 (cells, 4): the diagonal neighbours, or -1


class Scratch(NamedTuple):
    features: np.ndarray  # (padded cells, C)
    hidden: np.ndarray  # the same
    messages: np.ndarray  # (padded cells, 3C)
    mean: np.ndarray  # (1, C)


@routine
def _add_product(left: np.ndarray, right: np.ndarray, out: np.ndarray, keep: float) -> None:
    """out = keep * out + left @ right"""
    inner, outer, kept = left.shape[1], out.shape[1], constant(keep)
    for row in range(0, len(left), TILE):
        for col in range(0, outer, WIDTH):
            to = row * outer + col
            a, b, c = kept * get(out, to), kept * get(out, to + outer), kept * get(out, to + 2 * outer)
            d, e = kept * get(out, to + 3 * outer), kept * get(out, to + 4 * outer)
            for k in range(inner):
                column, at = get(right, k * outer + col), row * inner + k
                a = a + spread(left, at) * column
                b = b + spread(left, at + inner) * column
                c = c + spread(left, at + 2 * inner) * column
                d = d + spread(left, at + 3 * inner) * column
                e = e + spread(left, at + 4 * inner) * column
            put(out, to, a)
            put(out, to + outer, b)
            put(out, to + 2 * outer, c)
            put(out, to + 3 * outer, d)
            put(out, to + 4 * outer, e)


@routine
def _normalise(w: Weights, s: Scratch, block: int) -> None:
    """LayerNorm from `features` to `hidden`."""
    width, channels = len(w.used), constant(0)
    for col in range(0, width, WIDTH):
        channels = channels + get(w.used, col)
    share = np.float32(1) / total(channels)
    for at in range(0, len(w.empty) * width, width):
        sums = squares = constant(0)
        for col in range(0, width, WIDTH):
            sums = sums + get(s.features, at + col)
        mean = constant(total(sums) * share)
        for col in range(0, width, WIDTH):
            centred = get(s.features, at + col) - mean * get(w.used, col)
            squares = squares + centred * centred
        scale = constant(np.float32(1) / np.sqrt(total(squares) * share + np.float32(1e-5)))
        for col in range(0, width, WIDTH):
            gain, shift = get(w.norms, 2 * block * width + col), get(w.norms, (2 * block + 1) * width + col)
            put(s.hidden, at + col, (get(s.features, at + col) - mean) * scale * gain + shift)


@inlined
def _reach(grid: Grid, full: Cells, cells: Cells) -> Cells:
    """`cells` and all that their chains through the cells `full` hold or touch."""
    for _ in range(CHAIN):
        further = cells | neighbours(grid, cells & full)
        if further == cells:
            break
        cells = further
    return cells


@inlined
def _hit_by(grid: Grid, full: Cells, cell: Cells) -> Cells:
    """The loaded cells whose `_reach` holds `cell`."""
    sources = (cell | neighbours(grid, cell)) & full
    for _ in range(CHAIN - 1):
        further = sources | (neighbours(grid, sources) & full)
        if further == sources:
            break
        sources = further
    return sources


@routine
def _listen(grid: Grid, w: Weights, s: Scratch, full: Cells, block: int) -> None:
    """Each cell's own message, gated by those that it hears, into `hidden`."""
    width, kind = len(w.used), block % 3
    far_weight = constant(1 / 3 if kind == HITS else 1 / 2)
    for cell in range(grid.cells):
        here = only(full, cell)
        if kind == CORNERS:
            far = here ^ here
            for corner in w.corners[cell]:
                far = far | only(full, corner) if corner >= 0 else far
        else:
            far = _hit_by(grid, full, here) if kind == HIT_BY else _reach(grid, full, here & full)
        sides = neighbours(grid, here)
        for col in range(0, width, WIDTH):
            near, distant, senders = constant(0), constant(0), sides
            while senders:
                near, senders = near + get(s.messages, (3 * first_cell(senders) + 1) * width + col), rest(senders)
            senders = far
            while senders:
                distant, senders = distant + get(s.messages, (3 * first_cell(senders) + 2) * width + col), rest(senders)
            own = get(s.messages, 3 * cell * width + col) + get(w.centre_bias, block * width + col)
            put(s.hidden, cell * width + col, positive_part(own + constant(0.5) * near + far_weight * distant) * own)


@routine
def _average(grid: Grid, s: Scratch) -> None:
    width = s.mean.shape[1]
    for col in range(0, width, WIDTH):
        sums = constant(0)
        for cell in range(grid.cells):
            sums = sums + get(s.features, cell * width + col)
        put(s.mean, col, sums * constant(1 / grid.cells))


@routine
def _add_overview(grid: Grid, w: Weights, s: Scratch) -> None:
    _average(grid, s)
    width = len(w.used)
    for col in range(0, width, WIDTH):
        view = get(w.overview, width * width + col)
        for k in range(width):
            view = view + spread(s.mean, k) * get(w.overview, k * width + col)
        for at in range(col, grid.cells * width, width):
            put(s.features, at, get(s.features, at) + view)


@inlined
def _head(w: Weights, head: int, features: np.ndarray, row: int) -> np.float32:
    width, sums = len(w.used), constant(0)
    for col in range(0, width, WIDTH):
        sums = sums + get(features, row * width + col) * get(w.heads, head * width + col)
    return total(sums) + w.head_bias[head]


@routine
def _features(grid: Grid, w: Weights, s: Scratch, p: Bitboard) -> None:
    width, blocks = len(w.used), len(w.merge)
    for cell in range(grid.cells):
        orbs = min(orbs_at(p, cell), 3)
        plane, present = max(orbs - 1, 0) + 3 * has(p.theirs, cell), constant(orbs > 0)
        for col in range(0, width, WIDTH):
            at = cell * width + col
            put(s.features, at, get(w.empty, at) + present * get(w.orbs, plane * width + col))
    for block in range(blocks):
        if block == max(0, blocks - 2):
            _add_overview(grid, w, s)
        _normalise(w, s, integer(block))
        _add_product(s.hidden, w.messages[block], s.messages, np.float64(0))
        _listen(grid, w, s, loaded(grid, p) | p.fours, integer(block))
        _add_product(s.hidden, w.merge[block], s.features, np.float64(1))


@kernel
def forward(
    grids: np.ndarray, w: Weights, s: Scratch, rows: np.ndarray, by_cell: np.ndarray, values: np.ndarray
) -> None:
    """Fill `by_cell` (outputs a cell, n, cells) and `values` (n,) for n positions."""
    grid = grids[0]
    for i in range(len(rows)):
        if i % 256 == 255:
            heartbeat()
        _features(grid, w, s, load(rows[i]))
        for head in range(len(by_cell)):
            for cell in range(grid.cells):
                by_cell[head, i, cell] = _head(w, head, s.features, cell)
        _average(grid, s)
        values[i] = _head(w, len(by_cell), s.mean, 0)
