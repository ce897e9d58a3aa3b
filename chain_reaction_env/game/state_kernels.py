"""The kernels (compiled functions) that a `State` calls at every move.

`specialised` fixes each kernel's argument types for one set of rules, which halves the time that a call takes.
The grid is the array that describes the board to a kernel, and a bitboard is a position in packed form.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from ..kernels import moves, views
from ..kernels.compiler import specialised
from .feature_writer import FeatureWriter, feature_writer
from .observations import KINDS, kind_name, view_of
from .rules import Rules


class StateKernels:
    """The kernels for one set of rules. Each kernel is compiled when it is first needed."""

    def __init__(self, rules: Rules) -> None:
        self._rules = rules
        self._example_position = np.zeros(1, rules.dtype)  # a packed position, of which only the type matters
        self.observers: dict[str, tuple[Any, ...]] = {}  # the results of `observer`, by kind

    @functools.cached_property
    def play(self) -> Callable[..., int]:
        # The kernel's arguments are the grid, the position, the cell to play, and the output.
        return specialised(moves.play_one, self._rules.grid, self._example_position, 0, self._example_position)

    @functools.cached_property
    def masks(self) -> Callable[..., None]:
        return specialised(views.masks, self._rules.grid, self._example_position, np.empty(1, np.int8))

    def observer(self, kind: str) -> tuple[Any, ...]:
        """Return what is needed to write an observation of this `kind`: (function, view, shape, dtype).

        The view is an array that tells the function how to write the observation, and is passed as its first argument.
        The shape and dtype describe the function's output.
        """
        name = kind_name(kind, self._rules)
        traits = KINDS[name]
        view = view_of(name, self._rules)
        observation: np.ndarray = np.empty(traits.shape(self._rules), traits.dtype)
        # `observation_for` normally writes the whole observation. For features, it writes only the packed position from
        # the observing player's side. `_with_features` then turns that position into features.
        out = self._example_position[None] if traits.features else observation
        player = seat = 0  # only the types of these arguments matter
        observe = specialised(views.observation_for, view, self._rules.grid, self._example_position, player, seat, out)
        if traits.features:
            observe = self._with_features(observe, feature_writer(self._rules, traits.features, "planes first"))
        return self.observers.setdefault(kind, (observe, view, observation.shape, observation.dtype))

    def _with_features(self, write_position: Callable[..., None], writer: FeatureWriter) -> Callable[..., None]:
        """Return a function that writes the features of a position, as the player `seat` sees it."""
        indices = np.zeros(1, np.int64)  # which positions to write: there is only position 0

        def observe(view: Any, grid: Any, bitboard: np.ndarray, player: int, seat: int, out: np.ndarray) -> None:
            if seat != player:  # `bitboard` shows the position from the mover's side, so convert it for `seat`
                seen = np.empty((1, 1), bitboard.dtype)
                write_position(view, grid, bitboard, player, seat, seen)
                bitboard = seen
            writer.write(bitboard, out, indices)

        return observe


state_kernels = functools.cache(StateKernels)
