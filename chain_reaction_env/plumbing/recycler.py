"""Large arrays whose memory is reused once nothing refers to them."""

import weakref
from typing import Any

import numpy as np

WORTHWHILE_BYTES = 2**22  # 4 MB. A smaller array needs no Recycler, as the allocator reuses small blocks itself
_MAX_BLOCKS = 2  # one block is too few, as a caller usually still holds its previous array


class Recycler:
    """A replacement for `np.empty`, for repeated calls with the same shape and type.

    Reusing memory saves the time that the operating system takes to clear new pages.
    """

    def __init__(self) -> None:
        # Each block of memory is paired with a weak reference to the caller's array that uses the block.
        self._blocks: list[tuple[np.ndarray, weakref.ref[np.ndarray]]] = []

    def __call__(self, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
        # Calling a weak reference gives None once nothing uses its array. The array's block is then free.
        free_indices = [i for i, (_, array_ref) in enumerate(self._blocks) if array_ref() is None]
        if free_indices:
            block, _ = self._blocks.pop(free_indices[0])
        else:
            block = np.empty(shape, dtype)
        # Every view that the caller takes must keep `array` alive, or the block would look free. Building `array` on
        # the memoryview `block.data` ensures that. Otherwise NumPy would link each view straight to `block`.
        array = np.frombuffer(block.data, dtype)
        self._blocks = [*self._blocks, (block, weakref.ref(array))][-_MAX_BLOCKS:]
        return array.reshape(shape)

    def __reduce__(self) -> tuple[Any, ...]:
        """A copied or unpickled recycler starts empty."""
        return Recycler, ()
