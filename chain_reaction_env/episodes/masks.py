"""The action masks of a batch of games, in the form that Stable-Baselines3 asks for: a list with a row per game."""

import operator
import sys
from typing import Any

import numpy as np


class MaskRows:
    """A batch's masks, both as one array and as a list of views of its rows.

    Making a NumPy view of one row takes longer than playing a step of one game. So the views are reused if no other
    code holds them.
    """

    def __init__(self, masks: np.ndarray) -> None:
        self.stacked = masks.copy()
        self.rows = list(self.stacked)
        self._own_references = self._references()  # the number of references when no other code holds the masks

    def refill(self, masks: np.ndarray) -> "MaskRows":
        """Return this object with `masks` copied in, or a new object if other code still holds the old masks."""
        if self._references() != self._own_references:
            return MaskRows(masks)
        self.stacked[:] = masks
        return self

    def _references(self) -> int:
        """Count the references to the array and to its rows. Any new view of a row adds a reference to `stacked`."""
        return sys.getrefcount(self.stacked) + sum(map(sys.getrefcount, self.rows))

    def __reduce__(self) -> tuple[Any, ...]:
        return MaskRows, (self.stacked,)

    def as_list(self) -> list[np.ndarray]:
        """Return the rows as a list on which `np.stack` is fast. See `_FirstRow`."""
        rows = self.rows.copy()
        first = rows[0].view(_FirstRow)
        rows[0] = first
        first.owner = self
        return rows


class _FirstRow(np.ndarray):
    """The first row in a list of masks, which makes `np.stack` on that list fast.

    sb3-contrib stacks the list at every step, and doing so row by row takes as long as the rest of the step. But an
    array in the list can take over `np.stack`, by defining `__array_function__`. This row does so, and returns a copy
    of `MaskRows.stacked`, which already holds all the rows.
    """

    owner: MaskRows | None = None

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if self.owner and function is np.stack and len(args) == 1 and not kwargs:
            given = args[0]
            rows = self.owner.rows
            # The shortcut is right only if the list still holds the very same rows, in the same order.
            if len(given) == len(rows) and given[0] is self and all(map(operator.is_, given[1:], rows[1:])):
                return self.owner.stacked.copy()
        return super().__array_function__(function, types, args, kwargs)
