"""Writing the features of one move into a flat array.

If the array has a row for each move, the move's features are adjacent. If the array is an observation with a plane
(a board-sized layer) for each feature, the move's features are a whole plane apart. A `Column` describes either layout
by the index of the move's first feature (the start) and the distance from one feature to the next (the stride).
"""

from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from .compiler import inlined

# These two factors give all the features a similar range, on a board of any size.
UNITS = 4  # a count is multiplied by UNITS / (the number of cells), so a quarter of the board becomes 1
CELL = 2  # an extra factor for counts of cells and counts of neighbouring pairs, but not for counts of orbs


class Column(NamedTuple):
    """Where one move's features go, and the weight by which they are multiplied.

    Feature number `feature` is at `out.flat[start + feature * stride]`.
    """

    out: np.ndarray
    start: int
    stride: int
    weight: np.float32


@inlined
def flat_index(column: Column, feature: int) -> np.uint64:
    """The feature's index in `column.out.flat`. It is unsigned, so Numba skips its check for negative indices."""
    return np.uint64(column.start + feature * column.stride)


@intrinsic
def _add_each(_: Any, out: Any, start: Any, stride: Any, weight: Any, values: Any) -> Any:
    """Add `weight * values[i]` to `out.flat[start + i * stride]` for each number in the tuple `values`.

    This is an intrinsic: see `cells.py`. The loop in `emit` runs during compilation, and writes separate instructions
    for each number. An ordinary loop over the tuple would branch to fetch each number, and take twice as long.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        # `arguments` holds the data of the call. The parameters of `_add_each`, such as `values`, hold only the types.
        array, index, step, factor, numbers = arguments
        floats = context.make_array(out)(context, builder, array).data
        for number, kind in zip(cgutils.unpack_tuple(builder, numbers), values, strict=True):
            address = builder.gep(floats, [index], inbounds=True)  # the address of `floats[index]`
            weighted = builder.fmul(factor, context.cast(builder, number, kind, types.float32))
            builder.store(builder.fadd(builder.load(address), weighted), address)
            index = builder.add(index, step)
        return context.get_dummy_value()

    return types.none(out, types.int64, types.int64, types.float32, values), emit


@inlined
def add(column: Column, first: int, values: Any) -> None:
    """Add a tuple of numbers, times the column's weight, to consecutive features, starting at feature `first`.

    `column.out` must be a contiguous float32 array.
    """
    _add_each(column.out, column.start + first * column.stride, column.stride, column.weight, values)
