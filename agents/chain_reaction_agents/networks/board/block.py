"""One block of `BoardNetwork`, computed for one position.

Features are (cells, C) matrices. C is the number of channels, padded with zeros to a multiple of `WIDTH`. The number
of cells is padded to a multiple of `TILE`, because matrix products take that many rows at a time.

Each cell makes three messages: one for itself, one for the cells at its sides, and one for farther cells, along its
"far links" (see `links.py`). `links[kind, cell]` is the set of cells whose messages the cell receives along that kind
of link. `_Block` in `module.py` is the same computation in a few lines of PyTorch.

The code works on `Lanes`, which are vectors of `WIDTH` floats. `get` and `put` load and store such a vector at a flat
index, such as `row * width + col`. `spread` fills a vector with copies of one element of an array, and `total` sums
a vector.
"""

from typing import NamedTuple

import numpy as np

from chain_reaction_env.kernels.cells import Cells, first_cell, read, rest
from chain_reaction_env.kernels.compiler import inlined, routine

from ...kernels.lanes import WIDTH, Lanes, constant, get, positive_part, put, spread, total
from ...kernels.products import TILE, add_product, round_up
from .links import HITS, SIDES

SIDE_WEIGHT = 1 / 2  # the weight of each message that a cell receives from the cells at its sides


class Block(NamedTuple):
    """A block's weights. Matrices are (inputs, outputs)."""

    norm: np.ndarray  # (2, C): scale and shift
    bias: np.ndarray  # (C,): the bias of a cell's message to itself
    messages: np.ndarray  # (C, 3C): makes the messages to the cell itself, to its sides and along its far links
    merge: np.ndarray  # (C, C): turns the gated messages into the block's output


class Scratch(NamedTuple):
    """The working arrays for one position."""

    features: np.ndarray  # (padded cells, C): the block's input, to which its output is added
    hidden: np.ndarray  # (padded cells, C): first the normalised features, and later the gated messages
    gates: np.ndarray  # (padded cells, C): the ReLU of the weighted sum of the messages that a cell receives
    messages: np.ndarray  # (padded cells, 3C): each cell's three messages, side by side
    moments: np.ndarray  # (cells, 2): the mean of each cell's features, and 1 over their standard deviation
    used: np.ndarray  # (C,): 1 for a real channel, 0 for padding


def new_scratch(cells: int, channels: int) -> Scratch:
    rows = round_up(cells, TILE)
    width = round_up(channels, WIDTH)
    features, hidden, gates = np.zeros((3, rows, width), np.float32)
    messages = np.zeros((rows, 3 * width), np.float32)
    moments = np.zeros((cells, 2), np.float32)
    used = (np.arange(width) < channels).astype(np.float32)
    return Scratch(features, hidden, gates, messages, moments, used)


@routine
def normalise(block: Block, scratch: Scratch) -> None:
    """Apply LayerNorm to `scratch.features`, and write the result to `scratch.hidden`.

    Each stage has its own loop, so that the processor need not finish one cell before it starts the next.
    """
    cells = len(scratch.moments)  # without the padding
    width = len(scratch.used)  # C, the number of channels with the padding
    used_counts = constant(0)
    for col in range(0, width, WIDTH):
        used_counts = used_counts + get(scratch.used, col)
    inverse_channels = np.float32(1) / total(used_counts)  # 1 over the number of real channels
    for cell in range(cells):
        sums = constant(0)
        for at in range(cell * width, (cell + 1) * width, WIDTH):
            sums = sums + get(scratch.features, at)
        scratch.moments[cell, 0] = total(sums) * inverse_channels
    for cell in range(cells):
        mean = spread(scratch.moments, 2 * cell)  # the flat index of scratch.moments[cell, 0]
        squares = constant(0)
        for col in range(0, width, WIDTH):
            # Multiplying the mean by `used` keeps the padding at 0, so that it adds nothing to the variance.
            centred = get(scratch.features, cell * width + col) - mean * get(scratch.used, col)
            squares = squares + centred * centred
        scratch.moments[cell, 1] = np.float32(1) / np.sqrt(total(squares) * inverse_channels + np.float32(1e-5))
    for col in range(0, width, WIDTH):
        scale = get(block.norm, col)
        shift = get(block.norm, width + col)
        for cell in range(cells):
            put(scratch.hidden, cell * width + col, standardised(scratch, cell, col) * scale + shift)


@inlined
def standardised(scratch: Scratch, cell: int, col: int) -> Lanes:
    """Compute (features - mean) / standard deviation for one cell, in the columns `col : col + WIDTH`."""
    width = len(scratch.used)
    features = get(scratch.features, cell * width + col)
    mean = spread(scratch.moments, 2 * cell)
    inverse_std = spread(scratch.moments, 2 * cell + 1)
    return (features - mean) * inverse_std


@inlined
def sum_of(rows: np.ndarray, cells: Cells, col: int) -> Lanes:
    """Add up `rows[cell, col : col + WIDTH]` for every cell in the set `cells`."""
    sums = constant(0)
    while cells:
        sums = sums + get(rows, first_cell(cells) * rows.shape[1] + col)
        cells = rest(cells)
    return sums


@inlined
def far_weight(kind: int) -> Lanes:
    """The weight of each message that a cell receives along a far link of this kind."""
    return constant(1 / 3 if kind == HITS else 1 / 2)


@routine
def _listen(block: Block, scratch: Scratch, links: np.ndarray, kind: int) -> None:
    """Multiply each cell's message to itself by the cell's gate, and write the result to `scratch.hidden`.

    The gate is the ReLU of a weighted sum of the messages that the cell receives, including its own.
    """
    width = len(scratch.used)
    cells = len(scratch.moments)
    for cell in range(cells):
        sides = read(links[SIDES, cell].cells)
        far = read(links[kind, cell].cells)
        for col in range(0, width, WIDTH):
            # A row of `scratch.messages` holds one cell's three messages, each `width` long: own, side and far.
            from_sides = sum_of(scratch.messages, sides, width + col)
            from_far = sum_of(scratch.messages, far, 2 * width + col)
            own = get(scratch.messages, 3 * cell * width + col) + get(block.bias, col)
            gate = positive_part(own + constant(SIDE_WEIGHT) * from_sides + far_weight(kind) * from_far)
            put(scratch.messages, 3 * cell * width + col, own)  # `own` and `gate` are kept for the backward pass
            put(scratch.gates, cell * width + col, gate)
            put(scratch.hidden, cell * width + col, gate * own)


@routine
def run_block(block: Block, scratch: Scratch, links: np.ndarray, kind: int) -> None:
    """Add the block's output to `scratch.features`. `kind` is the kind of far link that the block uses."""
    normalise(block, scratch)
    add_product(scratch.hidden, block.messages, scratch.messages, False)  # overwrites `scratch.messages`
    _listen(block, scratch, links, kind)
    add_product(scratch.hidden, block.merge, scratch.features, True)  # adds to `scratch.features`
