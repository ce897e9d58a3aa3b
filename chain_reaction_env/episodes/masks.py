"""A batch's masks as the list of rows that Stable-Baselines3 asks for."""

import operator
import sys
from typing import Any

import numpy as np


class MaskRows:
    """Making a row takes longer than its game's step, so the rows are used again once nobody holds them."""

    def __init__(self, masks: np.ndarray) -> None:
        self.stacked = masks.copy()
        self.rows = list(self.stacked)
        self._own_references = self._references()

    def refilled(self, masks: np.ndarray) -> "MaskRows":
        """These rows with new contents, or new rows if anyone could see the change."""
        if self._references() != self._own_references:
            return MaskRows(masks)
        self.stacked[:] = masks
        return self

    def _references(self) -> int:
        return sum(map(sys.getrefcount, self.rows), sys.getrefcount(self.stacked))  # a row's views refer to `stacked`

    def __reduce__(self) -> tuple[Any, ...]:
        return MaskRows, (self.stacked,)

    def listed(self) -> list[np.ndarray]:
        rows = self.rows.copy()
        first = rows[0].view(_FirstRow)
        rows[0] = first
        first.owner = self
        return rows


class _FirstRow(np.ndarray):
    """sb3-contrib calls `np.stack` on the list at every step, which row by row takes as long as all the rest.

    NumPy first offers such a call to the arrays in the list, and this one answers with a copy of them all.
    """

    owner: MaskRows | None = None

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if self.owner and function is np.stack and len(args) == 1 and not kwargs:
            given = args[0]
            rows = self.owner.rows
            if len(given) == len(rows) and given[0] is self and all(map(operator.is_, given[1:], rows[1:])):
                return self.owner.stacked.copy()
        return super().__array_function__(function, types, args, kwargs)
