"""Copying a function together with the variables that it uses, which `copy.deepcopy` leaves shared."""

import io
import pickle
from typing import Any

import cloudpickle


def copy_with_closures(function: Any) -> Any:
    # Classes are shared and not copied, because cloudpickle would give new methods to the classes that a script
    # defines.
    classes = dict[int, type]()

    class Writer(cloudpickle.Pickler):
        def persistent_id(self, part: Any) -> int | None:
            return id(classes.setdefault(id(part), part)) if isinstance(part, type) else None

    class Reader(pickle.Unpickler):
        def persistent_load(self, key: int) -> type:
            return classes[key]

    file = io.BytesIO()
    Writer(file).dump(function)
    return Reader(io.BytesIO(file.getvalue())).load()
