"""Arrays of any framework."""

from typing import Any

import numpy as np


def as_numpy(array: Any) -> np.ndarray:
    """From any device. Half-size floats become float32, since NumPy has no bfloat16."""
    if hasattr(array, "detach"):  # PyTorch's
        array = array.detach().cpu()
        array = array.float() if array.is_floating_point() and array.element_size() < 4 else array
    array = np.asarray(array)
    return array.astype(np.float32) if array.itemsize == 2 and array.dtype.kind in "fV" else array
