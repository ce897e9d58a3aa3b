"""Working out features. Environments, positions, networks and JAX all share one kernel for that."""

import functools

import numpy as np

from ..kernels import features as kernels
from ..kernels.compiler import specialised
from ..kernels.game import pack
from .rules import Rules

_CHOSEN = np.dtype(np.int64)


class FeatureWriter:
    """Writes the first `features` of each legal move, in one of three orders.

    "planes first" fills (positions, features, rows, cols), and "planes last" (positions, rows, cols, features).
    "rows" fills (moves, features), and so leaves out the cells that are no moves.
    """

    def __init__(self, rules: Rules, features: int, order: str) -> None:
        size = features * rules.cells
        steps = {
            "planes first": (size, 0, 1, rules.cells),
            "planes last": (size, 0, features, 1),
            "rows": (0, features, 0, 1),
        }
        self._words = rules.words
        self._all_moves = np.zeros(0, [("cells", "<u8", (rules.words,))])
        fixed = rules.grid, np.array([(features, *steps[order])], kernels.LAYOUT)
        examples = np.zeros(1, rules.dtype), np.zeros(1, _CHOSEN), self._all_moves, np.zeros(1, np.float32)
        self._write = functools.partial(specialised(kernels.write, *fixed, *examples), *fixed)

    def write(
        self, bitboards: np.ndarray, out: np.ndarray, chosen: np.ndarray | None = None, moves: np.ndarray | None = None
    ) -> int:
        """Fill `out`, which is contiguous float32, and return the number of moves.

        chosen: the indices of the only positions to write.
        moves: (positions, cells), which flags the only moves to write.
        """
        if not len(bitboards):
            return 0
        chosen = np.arange(len(bitboards), dtype=_CHOSEN) if chosen is None else np.ascontiguousarray(chosen, _CHOSEN)
        wanted = self._all_moves if moves is None else pack(moves, self._words).view(self._all_moves.dtype)[:, 0]
        return self._write(bitboards.ravel(), chosen, wanted, out.ravel())


feature_writer = functools.cache(FeatureWriter)
