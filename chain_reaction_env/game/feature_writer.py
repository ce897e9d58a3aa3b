"""Computes the features of moves, which are numbers that describe each legal move (see docs/features.md).

The work is done by one compiled function, or kernel: `write` in `kernels/features.py`. This module prepares its
arguments. Environments, `Positions`, networks and the JAX code all share that kernel.
"""

import functools

import numpy as np

from ..kernels import features as kernels
from ..kernels.compiler import specialised
from ..kernels.game import pack
from .rules import Rules

_INDEX = np.dtype(np.int64)  # the dtype that the kernel needs for the indices of positions


class FeatureWriter:
    """Writes the features of each legal move into an array.

    `features` is the number of features to write for each move. Their names are `kernels.features.NAMES[:features]`.
    `order` chooses the array's shape:

        "planes first"   (positions, features, rows, cols)
        "planes last"    (positions, rows, cols, features)
        "rows"           (moves, features), with one row for each legal move of each position in turn
    """

    def __init__(self, rules: Rules, features: int, order: str) -> None:
        position_size = features * rules.cells
        # The kernel sees the output as a flat array. Each order has four strides: (position, move, cell, feature).
        # A stride is the distance in that array between neighbours along one axis, or 0 if there is no such axis.
        strides = {
            "planes first": (position_size, 0, 1, rules.cells),
            "planes last": (position_size, 0, features, 1),
            "rows": (0, features, 0, 1),
        }
        self._words = rules.words  # how many 64-bit words it takes to store one bit for each cell
        # The kernel takes an array that marks the wanted moves of each position. If that array is empty, as this one
        # is, every legal move is wanted.
        self._all_moves = np.zeros(0, [("cells", "<u8", (rules.words,))])
        layout = np.array([(features, *strides[order])], kernels.LAYOUT)
        fixed = rules.grid, layout  # the kernel's first two arguments, which are the same in every call
        # `specialised` compiles the kernel for the types of its arguments, so it needs examples of the other four:
        # the positions, the chosen indices, the wanted moves and the output.
        examples = np.zeros(1, rules.dtype), np.zeros(1, _INDEX), self._all_moves, np.zeros(1, np.float32)
        kernel = specialised(kernels.write, *fixed, *examples)
        self._write = functools.partial(kernel, *fixed)

    def write(
        self, bitboards: np.ndarray, out: np.ndarray, chosen: np.ndarray | None = None, moves: np.ndarray | None = None
    ) -> int:
        """Write the features of `bitboards` into `out`, a contiguous float32 array. Return the number of moves.

        `bitboards` holds the positions in packed form, as in `Positions.bitboards`. If `chosen` is given, only the
        positions with those indices are written. If `moves` is given, it is a mask of shape (positions, cells), and
        only the legal moves that it marks are written.
        """
        if not len(bitboards):
            return 0
        chosen = np.arange(len(bitboards), dtype=_INDEX) if chosen is None else np.ascontiguousarray(chosen, _INDEX)
        if moves is None:
            wanted = self._all_moves
        else:
            # Pack each row of the mask into words, and view those words as one record: (positions, 1) -> (positions,).
            wanted = pack(moves, self._words).view(self._all_moves.dtype)[:, 0]
        return self._write(bitboards.ravel(), chosen, wanted, out.ravel())


feature_writer = functools.cache(FeatureWriter)  # calls with the same arguments share one writer
