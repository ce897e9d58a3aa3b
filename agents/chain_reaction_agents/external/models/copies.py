"""Copying a function together with the variables that it uses. `copy.deepcopy` would not copy those variables."""

import io
import pickle
from typing import Any

import cloudpickle


def copy_with_closures(function: Any) -> Any:
    # The function is copied by pickling and unpickling it. Classes are not copied: the pickle holds only their ids.
    # If a class from a script were pickled in full, unpickling it would overwrite the original class's methods.
    classes = dict[int, type]()

    class Writer(cloudpickle.Pickler):
        def persistent_id(self, part: Any) -> int | None:
            if not isinstance(part, type):
                return None  # pickle it as usual
            classes[id(part)] = part
            return id(part)

    class Reader(pickle.Unpickler):
        def persistent_load(self, key: int) -> type:
            return classes[key]

    file = io.BytesIO()
    Writer(file).dump(function)
    return Reader(io.BytesIO(file.getvalue())).load()
