"""Writing one move's features, which may lie side by side in a row or a plane apart in an observation."""

from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from .compiler import inlined

# Counts are given in units of a quarter of the board, and cells count twice, so that all have a similar range.
UNITS = 4
CELL = 2


class Column(NamedTuple):
    """Where one move's features go, `out.flat[start + feature * stride]`, and what they are multiplied by."""

    out: np.ndarray
    start: int
    stride: int
    weight: np.float32


@inlined
def place_of(column: Column, feature: int) -> np.uint64:
    """Unsigned, so that Numba need not check whether it counts from the end."""
    return np.uint64(column.start + feature * column.stride)


@intrinsic
def _add_each(_: Any, out: Any, start: Any, stride: Any, weight: Any, values: Any) -> Any:
    """Written out value by value. Numba would make a loop over a tuple jump through a table, at twice the cost."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array, index, step, factor, numbers = arguments
        floats = context.make_array(out)(context, builder, array).data
        for number, kind in zip(cgutils.unpack_tuple(builder, numbers), values, strict=True):
            address = builder.gep(floats, [index], inbounds=True)
            weighted = builder.fmul(factor, context.cast(builder, number, kind, types.float32))
            builder.store(builder.fadd(builder.load(address), weighted), address)
            index = builder.add(index, step)
        return context.get_dummy_value()

    return types.none(out, types.int64, types.int64, types.float32, values), emit


@inlined
def add(column: Column, first: int, values: Any) -> None:
    """Add a tuple of numbers to the features from `first` on. `column.out` is contiguous float32."""
    _add_each(column.out, column.start + first * column.stride, column.stride, column.weight, values)
