"""Callbacks from JAX to the host, which means ordinary Python and Numba code on the CPU.

The host computes the feature observations, and the moves of agents that are not written in JAX. One callback serves a
whole batch. A `row` is a position, packed into one array as `rows.py` describes. The flag `wanted` says whether a game
will use the result, so that the host can skip the other games.
"""

import threading
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from ..agents.base import BatchAgent, Turns
from ..agents.errors import illegal_move_error
from ..episodes.runner import think
from ..game.feature_writer import feature_writer
from ..game.interface import Interface
from ..game.positions import Positions
from ..game.rules import Rules
from . import rows


def features(interface: Interface, row: jax.Array, wanted: Any) -> jax.Array:
    """Return the features that the player to move sees, with the planes last. They are zeros if `wanted` is false."""
    planes, *board_shape = interface.shape
    answer_type = jax.ShapeDtypeStruct((*board_shape, planes), interface.dtype)

    def observe(positions: Positions) -> np.ndarray:
        out = np.empty((len(positions), *answer_type.shape), answer_type.dtype)
        feature_writer(interface.rules, planes, "planes last").write(positions.bitboards, out)
        return out

    return _call_on_host(observe, answer_type, interface.rules, row, wanted)


class HostAgent:
    """Lets JAX code get an ordinary agent's moves through a callback. The agent must remember nothing between moves."""

    def __init__(self, agent: BatchAgent, interface: Interface, threads: int) -> None:
        if agent.has_memory:
            raise ValueError(
                f"agent {agent.name!r} has memory, which a pure function cannot keep from move to move: "
                "pass an opponent without it, or use gym.make_vec"
            )
        self._agent = agent
        self._interface = interface
        self._threads = threads
        self._lock = threading.Lock()  # JAX may run several callbacks at once

    def move(self, row: jax.Array, noise: jax.Array, wanted: Any, weights: None) -> jax.Array:
        """Return the agent's move in `row`, or 0 if `wanted` is false. `noise` holds two random uint32 numbers.

        `weights` is unused. It is here so that this agent can be called in the same way as a JAX network.
        """
        answer_type = jax.ShapeDtypeStruct((), np.int32)
        return _call_on_host(self._select, answer_type, self._interface.rules, row, wanted, noise)

    def __reduce__(self) -> tuple[Any, ...]:
        # A lock cannot be pickled, so a copy is built from the constructor's arguments.
        return HostAgent, (self._agent, self._interface, self._threads)

    def _select(self, positions: Positions, noise: np.ndarray) -> np.ndarray:
        # Each position's two uint32 numbers are joined into the one uint64 that an agent takes.
        turns = Turns.of_separate_games(positions, noise.view(np.uint64)[:, 0])
        turns = turns._replace(observation=self._interface.observation)
        with self._lock:
            cells, _ = think(self._agent.with_slots(len(positions)), turns, self._threads)
        illegal = np.flatnonzero(~positions.accepts(cells)).tolist()
        if illegal:
            first = illegal[0]
            raise illegal_move_error(self._agent.name, positions[first], int(cells[first]))
        return cells.astype(np.int32)


def _call_on_host(
    function: Callable[..., np.ndarray],
    answer_type: jax.ShapeDtypeStruct,
    rules: Rules,
    row: jax.Array,
    wanted: Any,
    *more: Any,
) -> jax.Array:
    """Call `function(positions, *more)` on the host for the games that are `wanted`, and give the others zeros.

    `answer_type` gives the shape and dtype of one game's answer. This works under any number of nested `vmap` calls.
    """

    def on_host(all_rows: Any, all_wanted: Any, *all_more: Any) -> np.ndarray:
        # Each array starts with one batch axis for each `vmap`. `array[chosen]` lists the wanted games along one axis.
        chosen = np.asarray(all_wanted)
        shape = (*chosen.shape, *answer_type.shape)
        if not chosen.any():
            return np.zeros(shape, answer_type.dtype)
        positions = rows.to_positions(rules, np.asarray(all_rows)[chosen])
        answers = function(positions, *(np.asarray(array)[chosen] for array in all_more))
        if chosen.all():
            return answers.reshape(shape)
        out = np.zeros(shape, answer_type.dtype)
        out[chosen] = answers
        return out

    return jax.pure_callback(on_host, answer_type, row, wanted, *more, vmap_method="broadcast_all")
