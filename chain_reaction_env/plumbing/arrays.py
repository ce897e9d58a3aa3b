"""Converting the arrays of any framework to NumPy."""

from typing import Any

import numpy as np


def as_numpy(array: Any) -> np.ndarray:
    """Convert an array on any device to NumPy. Half-size floats become float32, since NumPy has no bfloat16."""
    if hasattr(array, "detach"):  # a PyTorch tensor
        half_size = array.dtype.is_floating_point and array.dtype.itemsize < 4
        array = (array.float() if half_size else array).numpy(force=True)
    array = np.asarray(array)
    # NumPy reports the bfloat16 of other libraries as kind "V" (raw bytes), and its own float16 as kind "f".
    return array.astype(np.float32) if array.itemsize == 2 and array.dtype.kind in "fV" else array
