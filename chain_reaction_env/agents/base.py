"""The two agent protocols, and asking an agent safely."""

import random
from typing import Protocol, runtime_checkable

import numpy as np

from ..kernels import moves
from ..positions import Positions
from ..rules import Rules
from ..state import State


@runtime_checkable
class Agent(Protocol):
    def select_move(self, state: State) -> int: ...


class AgentError(RuntimeError):
    """An agent raised an exception or chose an illegal move."""


class BatchAgent:
    """An agent that answers many positions in one call. Subclasses write `select_moves`."""

    name = "agent"
    thread_safe = False  # whether several threads may call `select_moves` at once

    def __init_subclass__(cls) -> None:
        if cls.name == BatchAgent.name:
            cls.name = cls.__name__

    def __init__(self, seed: int | None = None) -> None:
        self._random = random.Random(None if seed is None else int(seed))

    def select_moves(self, positions: Positions, noise: np.ndarray) -> np.ndarray:
        """An int64 move for each unfinished position.

        `noise` is one random uint64 a position. An agent that takes all its chance from there plays the
        same games however they are batched or spread over threads and machines.
        """
        raise NotImplementedError

    def check_rules(self, rules: Rules) -> None:
        """Raise ValueError if this agent cannot play under `rules`."""

    def move_values(self, state: State) -> dict[int, float] | None:
        """The agent's view of each legal move, higher being better, if it has one."""
        return None

    def describe(self, value: float) -> str:
        """One of `move_values`, in a few characters for a person to read."""
        return f"{value:.0%}"

    def select_move(self, state: State) -> int:
        if state._over:
            raise ValueError(f"there is no move to select: {state.caption()}")
        position = Positions(state._rules, state._record, _PLAYERS[state._player])
        return int(self.select_moves(position, np.array([self._random.getrandbits(64)], np.uint64))[0])

    def __repr__(self) -> str:
        return f"<agent {self.name}>"


_PLAYERS = np.zeros(1, np.int8), np.ones(1, np.int8)


def blank_moves(positions: Positions, noise: np.ndarray) -> np.ndarray:
    """An array for a kernel to fill. Kernels check no bounds, so this checks `noise` for them."""
    if noise.shape != positions.records.shape or noise.dtype.char not in "LQ":
        raise ValueError(f"noise must be {len(positions)} uint64 numbers, not {noise.dtype} of shape {noise.shape}")
    return np.empty(len(noise), np.int64)


class RandomAgent(BatchAgent):
    """Uniform over the legal moves."""

    name = "random"
    thread_safe = True

    def select_moves(self, positions: Positions, noise: np.ndarray) -> np.ndarray:
        cells = blank_moves(positions, noise)
        moves.random_moves(positions.rules.grid, positions.records, noise, cells)
        return cells


def ask(agent: BatchAgent, positions: Positions, noise: np.ndarray) -> np.ndarray:
    """The agent's moves, as kernels take them. A failure becomes an AgentError that names it."""
    try:
        cells = np.asarray(agent.select_moves(positions, noise))
    except AgentError:
        raise
    except Exception as error:
        where = f"in a batch of {len(positions)} that starts with {positions[0]!r}"
        raise AgentError(f"agent {agent.name!r} raised {error!r} {where}") from error
    if cells.shape != noise.shape or cells.dtype.kind not in "iu":
        raise AgentError(f"agent {agent.name!r} must return {len(noise)} integers, not {cells!r}")
    return np.ascontiguousarray(cells, np.int64)


def illegal_move_error(agent: BatchAgent, state: State, move: object) -> AgentError:
    return AgentError(f"agent {agent.name!r} failed in {state!r}: {state.why_illegal(move)}")
