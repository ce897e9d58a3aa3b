"""Large arrays whose memory is used again once nobody holds them."""

import weakref
from typing import Any

import numpy as np

WORTHWHILE_BYTES = 2**22  # the allocator recycles smaller blocks itself
_KEPT = 2  # a caller usually still holds the last step's


class Recycler:
    """Stands in for `np.empty` of one shape and type, saving the time that the system takes to clear pages."""

    def __init__(self) -> None:
        self._blocks: list[tuple[np.ndarray, weakref.ref[np.ndarray]]] = []

    def __call__(self, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
        free = [i for i, (_, holder) in enumerate(self._blocks) if holder() is None]
        block = self._blocks.pop(free[0])[0] if free else np.empty(shape, dtype)
        # Behind a memoryview, every view of `array` refers to `array` itself and so keeps it alive.
        array = np.frombuffer(block.data, dtype)
        self._blocks = [*self._blocks, (block, weakref.ref(array))][-_KEPT:]
        return array.reshape(shape)

    def __reduce__(self) -> tuple[Any, ...]:
        return Recycler, ()
