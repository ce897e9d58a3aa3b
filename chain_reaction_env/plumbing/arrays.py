"""Converting the arrays of any framework to NumPy."""

from typing import Any

import numpy as np


def as_numpy(array: Any) -> np.ndarray:
    """Convert an array on any device to NumPy. 16-bit floats become float32, since NumPy has no bfloat16."""
    if hasattr(array, "detach"):  # a PyTorch tensor
        is_small_float = array.dtype.is_floating_point and array.dtype.itemsize < 4
        array = (array.float() if is_small_float else array).numpy(force=True)
    array = np.asarray(array)
    # NumPy reports the bfloat16 of other libraries as kind "V" (raw bytes), and its own float16 as kind "f".
    is_16_bit_float = array.itemsize == 2 and array.dtype.kind in "fV"
    return array.astype(np.float32) if is_16_bit_float else array
