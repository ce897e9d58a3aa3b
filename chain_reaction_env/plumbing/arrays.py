"""Arrays of any framework."""

from typing import Any

import numpy as np


def as_numpy(array: Any) -> np.ndarray:
    """From any device. Half-size floats become float32, since NumPy has no bfloat16."""
    if hasattr(array, "detach"):  # PyTorch's
        half_size = array.dtype.is_floating_point and array.dtype.itemsize < 4
        array = (array.float() if half_size else array).numpy(force=True)
    array = np.asarray(array)
    return array.astype(np.float32) if array.itemsize == 2 and array.dtype.kind in "fV" else array
