"""The base classes of agents that answer in batches, and the function `ask`, which calls an agent safely.

A runner (`GameRunner`) plays many games at once for an environment or a match. It keeps each game in a numbered place
called a slot, and reuses the slot for a new game when the old game ends. A kernel is a function that Numba compiles.
A seat is a player's number in the turn order.
"""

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

# The usual values of `BatchAgent.games_at_once`
LARGE_BATCH = 512
SMALL_BATCH = 100


class Turns(NamedTuple):
    """A batch of n games in which an agent is to move. The arrays are copies, made for that agent alone."""

    positions: Positions
    noise: np.ndarray  # (n,) uint64: a random number from each game's own stream
    # (n,) int64: each game's slot, which an agent can use as the key to its memory of that game. With three or more
    # players, one agent may play several seats of a game, so it is shown a different slot number for each seat.
    slots: np.ndarray
    identities: np.ndarray  # (n,) int64: changes whenever a new game begins in that slot
    observation: str = "planes"  # the kind of observation that an agent sees, unless it declares its own kind
    # In a match, `moves_so_far(slot)` returns that game's moves from the empty board. Elsewhere it returns None.
    moves_so_far: Callable[[int], Sequence[int] | None] = lambda slot: None

    @classmethod
    def of_separate_games(cls, positions: Positions, noise: np.ndarray) -> "Turns":
        """Turns in which each position is treated as the start of a separate game."""
        slots = np.arange(len(positions), dtype=np.int64)
        identities = np.zeros(len(positions), np.int64)
        return cls(positions, noise, slots, identities)

    def take(self, which: np.ndarray) -> "Turns":
        """A copy of the turns that `which` selects."""
        columns = self.noise[which], self.slots[which], self.identities[which]
        return Turns(self.positions.take(which), *columns, self.observation, self.moves_so_far)

    def part(self, start: int, stop: int) -> "Turns":
        """The turns from `start` to `stop` as views, which are quicker to make than the copies that `take` returns."""
        some = slice(start, stop)
        whole = self.positions
        positions = Positions(whole.rules, whole.bitboards[some], whole.players[some], whole.last_moves[some])
        noise = self.noise[some]
        return Turns(positions, noise, self.slots[some], self.identities[some], self.observation, self.moves_so_far)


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

    name = "agent"  # a subclass that sets no name gets the name of its class
    thread_safe = False  # whether several threads may call `select_moves` at once
    games_at_once = LARGE_BATCH  # how many games a match keeps going, so that its batches are large
    has_memory = False  # whether its move depends on the earlier turns of the game
    # Whether it gets its moves by calling a user's object, once for each position. That object may ignore the runner's
    # random numbers (`noise`), and use a generator of its own.
    one_by_one = False
    needs_history = False  # whether it calls `Turns.moves_so_far`
    trained_without_opponent = False  # whether it is a Stable-Baselines3 model that was trained with `opponent=None`

    def __init_subclass__(cls) -> None:
        # An inherited `name` that is not text, such as a property, is left as it is.
        if "name" not in vars(cls) and isinstance(cls.name, str):
            cls.name = cls.__name__

    def __init__(self, seed: int | None = None) -> None:
        if seed is not None:
            self._random = random.Random(int(seed))

    @functools.cached_property
    def _random(self) -> random.Random:
        """An unseeded generator, which is used only if the constructor has not stored a seeded one."""
        return random.Random()

    def _next_noise(self) -> np.ndarray:
        """Peek at the noise of the next `select_move`, so that `move_values` can find the move that will be chosen."""
        return np.array([copy.copy(self._random).getrandbits(64)], np.uint64)

    def select_moves(self, positions: Positions, noise: np.ndarray) -> np.ndarray:
        """Choose a move for each of n unfinished positions, and return the moves as an int64 array of shape (n,).

        `noise` holds one random uint64 for each position. An agent that takes all its randomness from `noise` plays the
        same games, however they are batched or spread over threads and machines.
        """
        raise NotImplementedError

    def select_move(self, state: State) -> int:
        """Choose a move for one unfinished position."""
        if state._over:
            raise ValueError(f"there is no move to select: {state.caption()}")
        last_move = NO_MOVE if state._last_move is None else state._last_move
        players = np.array([state._player], np.int8)
        last_moves = np.array([last_move], np.int16)
        position = Positions(state._rules, state._bitboard.copy(), players, last_moves)
        noise = np.array([self._random.getrandbits(64)], np.uint64)
        return int(self.select_moves(position, noise)[0])

    def check_rules(self, rules: Rules) -> None:
        """Raise ValueError if this agent cannot play under `rules`."""

    def own_rules(self) -> Rules | None:
        """The rules that the agent was made for, or None.

        It raises ValueError if the agent was made for particular rules but cannot tell which.
        """
        rules = getattr(self, "rules", None)
        return rules if isinstance(rules, Rules) else None

    def observes(self) -> str | None:
        """The kind of observation that the agent is shown in a match, or None if it reads the positions directly."""
        return None

    def shipped_weights(self, rules: Rules) -> str | None:
        """The name of the built-in weights that the agent uses for `rules`, such as "value-paper-7x7", or None."""
        return None

    def move_values(self, state: State) -> dict[int, float] | None:
        """The agent's value for each legal move, where higher is better. None if the agent has no such values."""
        return None

    def describe(self, value: float) -> str:
        """Format a value from `move_values` in a few characters, for a person to read."""
        return f"{value:.0%}"

    def prospects(self, value: float) -> float | None:
        """Convert a value from `move_values` to a scale from 0 (lost) to 1 (won).

        It returns None if the values say only which move the agent prefers.
        """
        return None

    def with_slots(self, slots: int) -> "BatchAgent":
        """Return an agent that can play `slots` games at once.

        An agent that keeps state for each game returns a new copy. Any other agent returns itself.
        """
        return self

    def take_turns(self, turns: Turns) -> np.ndarray:
        """Choose a move for each turn. This is the method that a `GameRunner` calls.

        Only an agent that keeps state for each game needs to do more here than call `select_moves`.
        """
        return self.select_moves(turns.positions, turns.noise)

    def __repr__(self) -> str:
        return f"<agent {self.name}>"


class CompiledAgent(BatchAgent):
    """An agent whose compiled kernel loops over the positions. It gains from threads, but not from large batches."""

    thread_safe = True
    games_at_once = SMALL_BATCH


def check_noise(positions: Positions, noise: np.ndarray) -> None:
    """Raise ValueError unless `noise` has one uint64 for each position. The kernels do not check array bounds."""
    if noise.shape != positions.bitboards.shape or noise.dtype != np.uint64:
        raise ValueError(f"noise must be {len(positions)} uint64 numbers, not {noise.dtype} of shape {noise.shape}")


def blank_moves(positions: Positions, noise: np.ndarray) -> np.ndarray:
    """Check `noise`, and return an uninitialised array, for a kernel to fill with a move for each position."""
    check_noise(positions, noise)
    return np.empty(len(noise), np.int64)


def ask(agent: BatchAgent, turns: Turns) -> np.ndarray:
    """Ask an agent for its moves, and return them as the contiguous int64 array that the kernels take.

    Any failure becomes an AgentError that names the agent.
    """
    count = len(turns.slots)
    try:
        if forks.forked_with_torch:  # PyTorch can hang in a process that was forked after PyTorch was imported
            with forks.torch_made_safe():
                cells = np.asarray(agent.take_turns(turns))
        else:
            cells = np.asarray(agent.take_turns(turns))
    except AgentError:
        raise
    except (Exception, SystemExit) as error:
        where = f"in a batch of {count} that starts with" if count > 1 else "in"
        raise AgentError.from_exception(agent.name, error, f"{where} {turns.positions[0]!r}") from error
    if cells.shape != (count,) or cells.dtype.kind not in "iu":  # "iu" means signed or unsigned integers
        raise AgentError(f"agent {agent.name!r} must return {count} integers, not {cells!r}", "illegal move")
    return np.ascontiguousarray(cells, np.int64)
