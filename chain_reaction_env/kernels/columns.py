"""Writing one move's features, which may lie side by side in a row or a plane apart in an observation."""

from typing import Any, NamedTuple

import numpy as np

from .compiler import inlined

# Counts are given in units of a quarter of the board, and cells count twice, so that all have a similar range.
UNITS, CELL = 4, 2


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


@inlined
def add(column: Column, first: int, values: Any) -> None:
    """Add a tuple of numbers to the features from `first` on."""
    for i in range(len(values)):
        column.out.flat[place_of(column, first + i)] += column.weight * np.float32(values[i])
