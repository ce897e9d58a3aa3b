"""An environment's `spec`, which is Gymnasium's record of how the environment was made.

Each wrapper makes a deep copy of the spec. That needs special handling here, because the spec holds the opponent, and
PyTorch cannot copy a network that is being trained.
"""

import copy
import pickle
from typing import Any

import cloudpickle
from gymnasium.envs.registration import EnvSpec

from .opponents import share_networks


class _Arguments(dict[str, Any]):
    """An environment's keyword arguments. `deepcopy` copies everything in them except the opponent's networks."""

    def __deepcopy__(self, memo: dict[int, Any]) -> "_Arguments":
        share_networks(self.get("opponent"), memo)  # marks the networks in `memo` as already copied
        return _Arguments(copy.deepcopy(dict(self), memo))


class Spec(EnvSpec):
    """An `EnvSpec` that can be copied, and sent between processes, with any opponent and any wrapper arguments."""

    @classmethod
    def of(cls, spec: EnvSpec) -> "Spec":
        return _spec_from_fields(vars(spec) | {"kwargs": _Arguments(spec.kwargs)})

    def __eq__(self, other: object) -> bool:
        # The inherited `==` requires the same class, so a `Spec` would never equal a plain `EnvSpec`.
        return isinstance(other, EnvSpec) and vars(self) == vars(other)

    def __deepcopy__(self, memo: dict[int, Any]) -> "Spec":
        return _spec_from_fields(copy.deepcopy(vars(self), memo))

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle_spec, (cloudpickle.dumps(vars(self)),)


def _spec_from_fields(fields: dict[str, Any]) -> Spec:
    spec = object.__new__(Spec)
    vars(spec).update(fields)
    return spec


def _unpickle_spec(pickled_fields: bytes) -> Spec:
    return _spec_from_fields(pickle.loads(pickled_fields))
