"""The kernels for learning on a CPU: the forward and backward passes of one `BoardNetwork` block, for a batch.

They finish one position at a time, so its data stays in the processor's nearest cache. PyTorch would instead pass
over the whole batch for each operation. The number of channels must be a multiple of `WIDTH`.

A "slope" is the gradient of the loss with respect to an intermediate value. `scratch` holds the values, and `slopes`
holds their slopes in the same layout. `gradient` holds the gradient with respect to the weights.

`block.py` explains the messages, the gates, the `links`, and the vector operations `get`, `put`, `spread` and `total`.
`kind` is the kind of far link that the block uses.
"""

from typing import NamedTuple

import numpy as np

from chain_reaction_env.kernels.cells import read
from chain_reaction_env.kernels.compiler import inlined, kernel, routine

from ...kernels.lanes import WIDTH, Lanes, constant, get, put, spread, total, where_positive
from ...kernels.products import add_product
from .block import SIDE_WEIGHT, Block, Scratch, far_weight, normalise, run_block, standardised, sum_of
from .links import SIDES, reversed_kind


class Tape(NamedTuple):
    """The arrays that the forward pass saves for the backward pass. Each is (positions, cells, channels)."""

    before: np.ndarray  # the features that the block was given
    own: np.ndarray  # each cell's message to itself
    gates: np.ndarray  # the factors by which those messages were multiplied


@inlined
def _copy(source: np.ndarray, target: np.ndarray, cells: int) -> None:
    """Copy the first `cells` rows of `source` to `target`, taking only as many columns as `target` has."""
    for cell in range(cells):
        for col in range(0, target.shape[1], WIDTH):
            put(target, cell * target.shape[1] + col, get(source, cell * source.shape[1] + col))


@inlined
def _add(floats: np.ndarray, at: int, lanes: Lanes) -> None:
    put(floats, at, get(floats, at) + lanes)


@kernel
def forwards(block: Block, scratch: Scratch, links: np.ndarray, kind: int, tape: Tape, after: np.ndarray) -> None:
    """Run the block on `tape.before`. Write its output to `after`, and fill in the rest of the tape."""
    cells = after.shape[1]
    for i in range(len(after)):
        _copy(tape.before[i], scratch.features, cells)
        run_block(block, scratch, links[i], kind)
        _copy(scratch.features, after[i], cells)
        _copy(scratch.messages, tape.own[i], cells)  # only the first of each cell's three messages
        _copy(scratch.gates, tape.gates[i], cells)


@routine
def _add_outer_products(left: np.ndarray, right: np.ndarray, out: np.ndarray, cells: int) -> None:
    """Compute `out += left[:cells].T @ right[:cells]`. Four rows of `out` are summed at a time, in a, b, c and d."""
    height, width = out.shape
    for row in range(0, height, 4):
        for col in range(0, width, WIDTH):
            to = row * width + col
            a = get(out, to)
            b = get(out, to + width)
            c = get(out, to + 2 * width)
            d = get(out, to + 3 * width)
            for cell in range(cells):
                lanes = get(right, cell * width + col)
                at = cell * height + row
                a = a + spread(left, at) * lanes
                b = b + spread(left, at + 1) * lanes
                c = c + spread(left, at + 2) * lanes
                d = d + spread(left, at + 3) * lanes
            put(out, to, a)
            put(out, to + width, b)
            put(out, to + 2 * width, c)
            put(out, to + 3 * width, d)


@routine
def _back_through_gates(own: np.ndarray, gates: np.ndarray, scratch: Scratch, slopes: Scratch, gradient: Block) -> None:
    """Compute the slopes of the gates and of the cells' own messages from `slopes.hidden`.

    The forward pass computed `hidden = gate * own`, where `gate = relu(own + the weighted messages from other cells)`.
    This function also adds to the bias's gradient, and writes `gate * own` to `scratch.hidden` again.
    """
    cells, width = own.shape
    for col in range(0, width, WIDTH):
        bias_gradient = get(gradient.bias, col)
        for cell in range(cells):
            at = cell * width + col
            own_message = get(own, at)
            gate = get(gates, at)
            slope = get(slopes.hidden, at)
            gate_slope = where_positive(gate, slope * own_message)  # the slope of the sum inside the gate's ReLU
            # A cell's message to itself is used twice: it is multiplied by the gate, and it is part of that sum.
            own_slope = slope * gate + gate_slope
            bias_gradient = bias_gradient + own_slope
            put(scratch.hidden, at, gate * own_message)
            put(slopes.gates, at, gate_slope)
            put(slopes.messages, 3 * cell * width + col, own_slope)  # the first of the cell's three messages
        put(gradient.bias, col, bias_gradient)


@routine
def _back_through_links(slopes: Scratch, links: np.ndarray, kind: int) -> None:
    """Compute the slope of each message that a cell sends, from `slopes.gates` of the cells that received it."""
    cells = len(slopes.moments)  # `moments` has one row for each cell, and no padding
    width = len(slopes.used)  # `used` has one entry for each channel
    for cell in range(cells):
        sides = read(links[SIDES, cell].cells)
        far = read(links[reversed_kind(kind), cell].cells)  # the cells that receive this cell's far message
        for col in range(0, width, WIDTH):
            # A row of `slopes.messages` has three parts, each `width` long: the own, side and far messages.
            at = 3 * cell * width + col
            put(slopes.messages, at + width, constant(SIDE_WEIGHT) * sum_of(slopes.gates, sides, col))
            put(slopes.messages, at + 2 * width, far_weight(kind) * sum_of(slopes.gates, far, col))


@routine
def _back_through_norm(block: Block, scratch: Scratch, slopes: Scratch, gradient: Block) -> None:
    """Propagate `slopes.hidden` back through the LayerNorm, and add the result to `slopes.features`.

    Let x be a cell's standardised features, and g their slopes. The slope of the input is then
    (g - mean(g) - x * mean(g * x)) / standard deviation. The first loop stores the two means in `slopes.moments`, and
    also adds to the gradient of the LayerNorm's weights. The second loop applies the formula.
    """
    cells = len(scratch.moments)  # `moments` has one row for each cell, and no padding
    width = len(scratch.used)  # `used` has one entry for each channel
    for cell in range(cells):
        sum_g = constant(0)
        sum_gx = constant(0)
        for col in range(0, width, WIDTH):
            slope = get(slopes.hidden, cell * width + col)
            x = standardised(scratch, cell, col)
            _add(gradient.norm, col, slope * x)  # the first row of `norm` is the LayerNorm's scale
            _add(gradient.norm, width + col, slope)  # the second row is its shift
            g = slope * get(block.norm, col)
            sum_g = sum_g + g
            sum_gx = sum_gx + g * x
        slopes.moments[cell, 0] = total(sum_g) / width
        slopes.moments[cell, 1] = total(sum_gx) / width
    for cell in range(cells):
        mean_g = spread(slopes.moments, 2 * cell)  # the flat index of slopes.moments[cell, 0]
        mean_gx = spread(slopes.moments, 2 * cell + 1)
        for col in range(0, width, WIDTH):
            g = get(slopes.hidden, cell * width + col) * get(block.norm, col)
            slope = g - mean_g - mean_gx * standardised(scratch, cell, col)
            inverse_std = spread(scratch.moments, 2 * cell + 1)  # 1 over the standard deviation, stored by `normalise`
            _add(slopes.features, cell * width + col, slope * inverse_std)


@kernel
def backwards(
    transposed: Block,
    scratches: tuple[Scratch, Scratch],
    links: np.ndarray,
    kind: int,
    tape: Tape,
    flow: tuple[np.ndarray, np.ndarray],
    gradient: Block,
) -> None:
    """Run the backward pass, and add the batch's contribution to the weights' `gradient`.

    `transposed` is the block's weights, with each matrix as (outputs, inputs). `scratches` is the working space for
    the values and for their slopes.

    `flow` is a pair of arrays. The first holds the slopes of the block's output features, and the second receives the
    slopes of its input features.
    """
    scratch, slopes = scratches
    output_slopes, input_slopes = flow
    cells = output_slopes.shape[1]
    for i in range(len(output_slopes)):
        _copy(tape.before[i], scratch.features, cells)
        _copy(output_slopes[i], slopes.features, cells)
        add_product(slopes.features, transposed.merge, slopes.hidden, False)  # overwrites `slopes.hidden`
        _back_through_gates(tape.own[i], tape.gates[i], scratch, slopes, gradient)
        _add_outer_products(scratch.hidden, slopes.features, gradient.merge, cells)
        _back_through_links(slopes, links[i], kind)
        normalise(transposed, scratch)  # The normalised features are not on the tape, so they are computed again.
        _add_outer_products(scratch.hidden, slopes.messages, gradient.messages, cells)
        add_product(slopes.messages, transposed.messages, slopes.hidden, False)  # overwrites `slopes.hidden`
        _back_through_norm(transposed, scratch, slopes, gradient)
        _copy(slopes.features, input_slopes[i], cells)
