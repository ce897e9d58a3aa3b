"""Computes the features of moves. Environments, positions, networks and JAX all share this one kernel."""

import functools

import numpy as np

from ..kernels import features as kernels
from ..kernels.compiler import specialised
from ..kernels.game import pack
from .rules import Rules

_CHOSEN = np.dtype(np.int64)


class FeatureWriter:
    """Writes the features of each legal move into an array. `features` says how many, counting from the first.

    `order` chooses the array's layout. "planes first" is (positions, features, rows, cols), and "planes last" is
    (positions, rows, cols, features). "rows" is (moves, features), so it leaves out the cells that are not moves.
    """

    def __init__(self, rules: Rules, features: int, order: str) -> None:
        size = features * rules.cells
        # The strides in the output from one position, move, cell and feature to the next.
        steps = {
            "planes first": (size, 0, 1, rules.cells),
            "planes last": (size, 0, features, 1),
            "rows": (0, features, 0, 1),
        }
        self._words = rules.words
        # An empty array tells the kernel to write every legal move.
        self._all_moves = np.zeros(0, [("cells", "<u8", (rules.words,))])
        fixed = rules.grid, np.array([(features, *steps[order])], kernels.LAYOUT)
        examples = np.zeros(1, rules.dtype), np.zeros(1, _CHOSEN), self._all_moves, np.zeros(1, np.float32)
        self._write = functools.partial(specialised(kernels.write, *fixed, *examples), *fixed)

    def write(
        self, bitboards: np.ndarray, out: np.ndarray, chosen: np.ndarray | None = None, moves: np.ndarray | None = None
    ) -> int:
        """Write the features of `bitboards` into `out`, a contiguous float32 array. Return the number of moves.

        If `chosen` is given, only the positions with those indices are written. If `moves` is given, it has the shape
        (positions, cells), and only the moves that it flags are written.
        """
        if not len(bitboards):
            return 0
        chosen = np.arange(len(bitboards), dtype=_CHOSEN) if chosen is None else np.ascontiguousarray(chosen, _CHOSEN)
        wanted = self._all_moves if moves is None else pack(moves, self._words).view(self._all_moves.dtype)[:, 0]
        return self._write(bitboards.ravel(), chosen, wanted, out.ravel())


feature_writer = functools.cache(FeatureWriter)
