"""Agents that answer in batches, and asking one safely."""

import copy
import functools
import random
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ..game.positions import NO_MOVE, Positions
from ..game.rules import Rules
from ..game.state import State
from ..plumbing import forks
from .errors import AgentError

LARGE_BATCH = 512
SMALL_BATCH = 100


class Turns(NamedTuple):
    """Games in which an agent is to move. The arrays are the agent's own copies."""

    positions: Positions
    noise: np.ndarray  # (n,) uint64, from each game's own stream
    slots: np.ndarray  # (n,) int64: which of the runner's games each is and, if it has several seats there, which seat
    identities: np.ndarray  # (n,) int64: changes whenever a new game begins in that slot
    observation: str = "planes"  # the kind that an agent sees, unless it declares its own
    moves_so_far: Callable[[int], Sequence[int] | None] = lambda slot: None  # from the empty board, in a match

    @classmethod
    def apart(cls, positions: Positions, noise: np.ndarray) -> "Turns":
        """Positions that each begin a game of their own."""
        return cls(positions, noise, np.arange(len(positions), dtype=np.int64), np.zeros(len(positions), np.int64))

    def take(self, which: np.ndarray) -> "Turns":
        columns = self.noise[which], self.slots[which], self.identities[which]
        return Turns(self.positions.take(which), *columns, *self[4:])

    def part(self, start: int, stop: int) -> "Turns":
        """Views, which are quicker to make than `take`'s copies."""
        some = slice(start, stop)
        p = self.positions
        positions = Positions(p.rules, p.bitboards[some], p.players[some], p.last_moves[some])
        return Turns(positions, self.noise[some], self.slots[some], self.identities[some], *self[4:])


class BatchAgent:
    """The base class of agents that answer many positions in one call. A subclass writes `select_moves`.

    Args:
        seed: Fixes the random numbers of `select_move`. A subclass need not call this constructor.

    Example:
        >>> class Lowest(BatchAgent):
        ...     def select_moves(self, positions, noise):
        ...         return positions.masks().argmax(axis=1)
        >>> Lowest().select_move(State.initial("5x5"))
        0
    """

    name = "agent"  # by default, the class's own
    thread_safe = False  # whether several threads may call `select_moves` at once
    games_at_once = LARGE_BATCH  # how many games a match keeps going, so that its batches are large
    has_memory = False  # whether a move depends on how the game got there
    one_by_one = False  # whether it only loops over a user's object, which may hold a generator of its own
    needs_history = False  # whether it calls `Turns.moves_so_far`
    had_no_opponent = False  # whether it is a model of Stable-Baselines3 that was trained with `opponent=None`

    def __init_subclass__(cls) -> None:
        if "name" not in vars(cls) and isinstance(cls.name, str):
            cls.name = cls.__name__

    def __init__(self, seed: int | None = None) -> None:
        if seed is not None:
            self._random = random.Random(int(seed))

    @functools.cached_property
    def _random(self) -> random.Random:
        return random.Random()

    def _next_noise(self) -> np.ndarray:
        """What the next `select_move` will draw, so that `move_values` can describe that very move."""
        return np.array([copy.copy(self._random).getrandbits(64)], np.uint64)

    def select_moves(self, positions: Positions, noise: np.ndarray) -> np.ndarray:
        """An int64 move (n,) for each of n unfinished positions.

        `noise` is one random uint64 a position. An agent that takes all its chance from there plays the
        same games however they are batched or spread over threads and machines.
        """
        raise NotImplementedError

    def select_move(self, state: State) -> int:
        """A move for one unfinished position."""
        if state._over:
            raise ValueError(f"there is no move to select: {state.caption()}")
        last_move = NO_MOVE if state._last_move is None else state._last_move
        players = np.array([state._player], np.int8)
        last_moves = np.array([last_move], np.int16)
        position = Positions(state._rules, state._bitboard.copy(), players, last_moves)
        return int(self.select_moves(position, np.array([self._random.getrandbits(64)], np.uint64))[0])

    def check_rules(self, rules: Rules) -> None:
        """Raise ValueError if this agent cannot play under `rules`."""

    def own_rules(self) -> Rules | None:
        """The rules that it was made for, if any. ValueError if it has some but cannot tell which."""
        rules = getattr(self, "rules", None)
        return rules if isinstance(rules, Rules) else None

    def observes(self) -> str | None:
        """The kind of observation that it is shown in a match. None if it reads the positions themselves."""
        return None

    def shipped_weights(self, rules: Rules) -> str | None:
        """Which of the package's own files it plays these rules by, if any: "value-paper-7x7", for example."""
        return None

    def move_values(self, state: State) -> dict[int, float] | None:
        """The agent's view of each legal move, higher being better, if it has one."""
        return None

    def describe(self, value: float) -> str:
        """One of `move_values`, in a few characters for a person to read."""
        return f"{value:.0%}"

    def prospects(self, value: float) -> float | None:
        """One of `move_values` from 0, lost, to 1, won. None if they say only which move it prefers."""
        return None

    def with_slots(self, slots: int) -> "BatchAgent":
        """The agent to ask about `slots` games at once. One that keeps something for each game returns a fresh twin."""
        return self

    def take_turns(self, turns: Turns) -> np.ndarray:
        """How a `GameRunner` asks. Only an agent that keeps something for each game needs more than `select_moves`."""
        return self.select_moves(turns.positions, turns.noise)

    def __repr__(self) -> str:
        return f"<agent {self.name}>"


class CompiledAgent(BatchAgent):
    """An agent whose kernel loops over the positions: it gains from threads, and not from large batches."""

    thread_safe = True
    games_at_once = SMALL_BATCH


def check_noise(positions: Positions, noise: np.ndarray) -> None:
    """Kernels check no bounds."""
    if noise.shape != positions.bitboards.shape or noise.dtype != np.uint64:
        raise ValueError(f"noise must be {len(positions)} uint64 numbers, not {noise.dtype} of shape {noise.shape}")


def blank_moves(positions: Positions, noise: np.ndarray) -> np.ndarray:
    """An array for a kernel to fill, once `noise` is known to fit."""
    check_noise(positions, noise)
    return np.empty(len(noise), np.int64)


def ask(agent: BatchAgent, turns: Turns) -> np.ndarray:
    """The agent's moves, as kernels take them. A failure becomes an AgentError that names it."""
    count = len(turns.slots)
    try:
        if forks.forked_with_torch:
            with forks.torch_made_safe():
                cells = np.asarray(agent.take_turns(turns))
        else:
            cells = np.asarray(agent.take_turns(turns))
    except AgentError:
        raise
    except (Exception, SystemExit) as error:
        where = f"in a batch of {count} that starts with" if count > 1 else "in"
        raise AgentError.raised(agent.name, error, f"{where} {turns.positions[0]!r}") from error
    if cells.shape != (count,) or cells.dtype.kind not in "iu":
        raise AgentError(f"agent {agent.name!r} must return {count} integers, not {cells!r}", "illegal move")
    return np.ascontiguousarray(cells, np.int64)
