"""The class decorator for the states and parameters of the JAX environments."""

import dataclasses
import importlib.util
from typing import Any, TypeVar, dataclass_transform

import jax

Class = TypeVar("Class", bound=type)
STATIC = {"static": True}  # the metadata for a dataclass field that is not an array, and that JAX must not trace


@dataclass_transform(field_specifiers=(dataclasses.field,))
def pytree(cls: Class) -> Class:
    """Turn a class into a frozen dataclass that JAX can trace.

    If the neural-network library flax is installed, the class is registered with it, so that flax can save instances.
    The similar decorator `flax.struct.dataclass` is not used, because it would make flax a requirement and slow down
    calls of compiled functions.
    """
    dataclasses.dataclass(frozen=True)(cls)  # this changes the class in place
    jax.tree_util.register_dataclass(cls)
    if importlib.util.find_spec("flax"):
        _register_with_flax(cls)
    return cls


class Replaceable:
    """Gives a frozen dataclass the method `replace`, which returns a copy with some fields changed."""

    def replace(self, **changes: Any) -> Any:
        return dataclasses.replace(self, **changes)  # type: ignore[type-var]


def _register_with_flax(cls: Any) -> None:
    from flax import serialization

    names = [field.name for field in dataclasses.fields(cls) if field.metadata != STATIC]

    def arrays(state: Any) -> dict[str, Any]:
        return {name: getattr(state, name) for name in names}

    def to_dict(state: Any) -> dict[str, Any]:
        return serialization.to_state_dict(arrays(state))

    def from_dict(state: Any, saved: dict[str, Any]) -> Any:
        return dataclasses.replace(state, **serialization.from_state_dict(arrays(state), saved))

    serialization.register_serialization_state(cls, to_dict, from_dict)
