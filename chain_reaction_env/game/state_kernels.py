"""The kernels that a `State` calls at every ply. `specialised` to its rules, they take half the time."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from ..kernels import moves, views
from ..kernels.compiler import specialised
from .observations import KINDS, kind_name
from .rules import Rules


class StateKernels:
    """Each is compiled when it is first needed."""

    def __init__(self, rules: Rules) -> None:
        self._rules = rules
        self._example = np.zeros(1, rules.dtype)
        self.observers: dict[str, tuple[Any, ...]] = {}

    @functools.cached_property
    def play(self) -> Callable[..., int]:
        return specialised(moves.play_one, self._rules.grid, self._example, 0, self._example)

    @functools.cached_property
    def masks(self) -> Callable[..., None]:
        return specialised(views.masks, self._rules.grid, self._example, np.empty(1, np.int8))

    def observer(self, kind: str) -> tuple[Any, ...]:
        """The kernel for a kind of observation, its first argument, and the shape and type that it fills."""
        chosen = KINDS[kind_name(kind, self._rules)]
        out: np.ndarray = np.empty(chosen.shape(self._rules), chosen.dtype)
        observe = specialised(views.observation_for, chosen.writer, self._rules.grid, self._example, 0, 0, out)
        return self.observers.setdefault(kind, (observe, chosen.writer, out.shape, out.dtype))


state_kernels = functools.cache(StateKernels)
