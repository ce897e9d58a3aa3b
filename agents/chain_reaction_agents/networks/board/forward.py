"""The forward pass of `BoardNetwork`. It takes one position at a time, so no result depends on the batch.

`block.py` explains the vector operations (`get`, `put`, `spread` and `total`) and the working arrays `scratch`.
"""

from typing import NamedTuple

import numpy as np

from chain_reaction_env.kernels.cells import has
from chain_reaction_env.kernels.compiler import inlined, integer, kernel, routine
from chain_reaction_env.kernels.game import Bitboard, Grid, load, loaded, orbs_at
from chain_reaction_env.kernels.python_calls import check_for_stop

from ...kernels.lanes import WIDTH, constant, get, put, spread, total
from .block import Block, Scratch, run_block
from .links import FAR_KINDS, find_links

PLANES = 7  # the input planes: three for the mover, three for all the opponents, and the critical masses


class Weights(NamedTuple):
    """The network's weights. Matrices are (inputs, outputs), and C is the padded number of channels."""

    empty: np.ndarray  # (cells, C): each cell's features when it has no orb
    orbs: np.ndarray  # (6, C): what 1, 2 or 3 orbs add to those features. The mover's three rows come first.
    blocks: Block  # each field has a first axis for the blocks
    overview: np.ndarray  # (C + 1, C): makes the summary of the whole board. The last row is the bias.
    heads: np.ndarray  # (outputs per cell + 1, C): one row for each output. The last row gives the position's value.
    head_bias: np.ndarray  # (outputs per cell + 1,)


@routine
def _average(scratch: Scratch) -> None:
    """Write the mean of all the cells' features to the first row of `scratch.hidden`."""
    cells = len(scratch.moments)  # `moments` has one row for each cell, whereas `features` also has rows of padding
    width = scratch.features.shape[1]
    for col in range(0, width, WIDTH):
        sums = constant(0)
        for cell in range(cells):
            sums = sums + get(scratch.features, cell * width + col)
        put(scratch.hidden, col, sums * constant(1 / cells))


@routine
def _add_overview(weights: Weights, scratch: Scratch) -> None:
    """Add a summary of the whole board, which is a linear function of the mean features, to every cell."""
    _average(scratch)
    cells = len(scratch.moments)
    width = scratch.features.shape[1]
    for col in range(0, width, WIDTH):
        summary = get(weights.overview, width * width + col)  # starts as the bias, in the last row
        for k in range(width):
            summary = summary + spread(scratch.hidden, k) * get(weights.overview, k * width + col)
        for at in range(col, cells * width, width):
            put(scratch.features, at, get(scratch.features, at) + summary)


@inlined
def _head(weights: Weights, head: int, features: np.ndarray, row: int) -> np.float32:
    """One output of the network: row `head` of `weights.heads` times one row of `features`, plus a bias."""
    width = features.shape[1]
    sums = constant(0)
    for col in range(0, width, WIDTH):
        sums = sums + get(features, row * width + col) * get(weights.heads, head * width + col)
    return total(sums) + weights.head_bias[head]


@routine
def _compute_features(grid: Grid, weights: Weights, scratch: Scratch, links: np.ndarray, p: Bitboard) -> None:
    """Embed the position `p` and run all the blocks, leaving the result in `scratch.features`."""
    width = scratch.features.shape[1]
    blocks = weights.blocks
    for cell in range(grid.cells):
        orbs = min(orbs_at(p, cell), 3)
        plane = max(orbs - 1, 0) + 3 * has(p.theirs, cell)  # 0 to 2 for the mover, and 3 to 5 for an opponent
        present = constant(orbs > 0)  # 1, or 0 for an empty cell so that nothing is added
        for col in range(0, width, WIDTH):
            at = cell * width + col
            put(scratch.features, at, get(weights.empty, at) + present * get(weights.orbs, plane * width + col))
    # A cell is "loaded" if one more orb would explode it. Cells with 4 orbs or more (`p.fours`) count as loaded too,
    # but they occur only when a game is over.
    find_links(grid, loaded(grid, p) | p.fours, links)
    for i in range(len(blocks.merge)):
        if i == max(0, len(blocks.merge) - 2):  # before the last two blocks
            _add_overview(weights, scratch)
        block = Block(blocks.norm[i], blocks.bias[i], blocks.messages[i], blocks.merge[i])
        far_kind = integer(i % FAR_KINDS)  # The blocks cycle through the kinds of far link (see `links.py`).
        run_block(block, scratch, links, far_kind)


@kernel
def forward(
    grids: np.ndarray,
    weights: Weights,
    scratch: Scratch,
    links: np.ndarray,
    bitboards: np.ndarray,
    by_cell: np.ndarray,
    values: np.ndarray,
) -> None:
    """Fill `by_cell` (outputs per cell, n, cells) and `values` (n,) for the n positions in `bitboards`.

    `scratch` and `links` are both scratch space.
    """
    grid = grids[0]  # Python can pass a record to a kernel only inside an array.
    value_head = len(by_cell)  # in `weights.heads`, the value's row comes after the rows of the outputs per cell
    for i in range(len(bitboards)):
        if i % 256 == 255:
            check_for_stop()  # lets Ctrl-C stop a long batch
        _compute_features(grid, weights, scratch, links, load(bitboards[i]))
        for head in range(len(by_cell)):
            for cell in range(grid.cells):
                by_cell[head, i, cell] = _head(weights, head, scratch.features, cell)
        _average(scratch)  # puts the mean features in row 0 of `scratch.hidden`
        values[i] = _head(weights, value_head, scratch.hidden, 0)
