"""Large arrays whose memory is reused once nothing refers to them."""

import weakref
from typing import Any

import numpy as np

WORTHWHILE_BYTES = 2**22  # the allocator recycles smaller blocks itself
_KEPT = 2  # the number of blocks to keep, since a caller usually still holds the previous step's array


class Recycler:
    """A replacement for `np.empty`, for repeated calls with the same shape and type.

    Reusing memory saves the time that the operating system takes to clear new pages.
    """

    def __init__(self) -> None:
        # Each block is paired with a weak reference to the array that was handed out. It is free once that array dies.
        self._blocks: list[tuple[np.ndarray, weakref.ref[np.ndarray]]] = []

    def __call__(self, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
        free = [i for i, (_, holder) in enumerate(self._blocks) if holder() is None]
        block = self._blocks.pop(free[0])[0] if free else np.empty(shape, dtype)
        # `array` is built on a memoryview, so NumPy makes every view of it refer to `array` and not to `block`. The
        # weak reference therefore stays alive for as long as any view does.
        array = np.frombuffer(block.data, dtype)
        self._blocks = [*self._blocks, (block, weakref.ref(array))][-_KEPT:]
        return array.reshape(shape)

    def __reduce__(self) -> tuple[Any, ...]:
        """A copied or unpickled recycler starts empty."""
        return Recycler, ()
