"""The agent protocols, and asking an agent safely."""

import copy
import functools
import os
import random
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

from ..game.observations import kind_name
from ..game.positions import NO_MOVE, Positions
from ..game.rules import Rules, RulesLike, as_rules
from ..game.state import State
from ..kernels import moves
from ..plumbing import forks
from .modules import unwrapped

LARGE_BATCH, SMALL_BATCH = 512, 100


@runtime_checkable
class Agent(Protocol):
    """Anything that chooses a move. If it also has `reset()`, it is shown whole games, one at a time."""

    def select_move(self, state: State) -> int:
        """A legal move, `row * cols + col`, for an unfinished game."""


class Model(Protocol):
    """A model of Stable-Baselines3."""

    observation_space: Any

    def predict(self, *args: Any, **kwargs: Any) -> Any: ...


# A spec, a path, an agent, a model, a `torch.nn.Module` or a function (observation, mask) -> action
AnyAgent = str | os.PathLike[str] | Agent | Model | Callable[..., Any]
# One agent, a pool, a pool with weights, or None for the caller to play every seat
Opponent = AnyAgent | Sequence[AnyAgent] | Mapping[Any, float] | None


class AgentError(RuntimeError):
    """An agent failed. `cause` is "crash", "exit", "memory" or "illegal move", or under a referee "time" or "start"."""

    def __init__(self, message: str, cause: str = "crash") -> None:
        super().__init__(message)
        self.cause = cause

    @classmethod
    def raised(cls, agent: "BatchAgent", error: BaseException, where: str) -> "AgentError":
        """For an exception in the agent's own code."""
        cause = "exit" if isinstance(error, SystemExit) else "memory" if isinstance(error, MemoryError) else "crash"
        return cls(f"agent {agent.name!r} raised {error!r} {where}", cause)


class UnfitAgent(AgentError, ValueError):
    """An agent's answers have the wrong form, so no game with it could mean anything."""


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
        some, p = slice(start, stop), self.positions
        positions = Positions(p.rules, p.bitboards[some], p.players[some], p.last_moves[some])
        return Turns(positions, self.noise[some], self.slots[some], self.identities[some], *self[4:])


class BatchAgent:
    """An agent that answers many positions in one call. Subclasses write `select_moves`."""

    name = "agent"  # by default, the class's own
    thread_safe = False  # whether several threads may call `select_moves` at once
    games_at_once = LARGE_BATCH  # how many games a match keeps going, so that its batches are large
    has_memory = False  # whether a move depends on how the game got there
    one_by_one = False  # whether it only loops over a user's object, which may hold a generator of its own
    needs_history = False  # whether it calls `Turns.moves_so_far`

    def __init_subclass__(cls) -> None:
        if "name" not in vars(cls) and isinstance(cls.name, str):
            cls.name = cls.__name__

    def __init__(self, seed: int | None = None) -> None:
        """`seed` fixes the noise of `select_move`. A subclass need not call this."""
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
        players, last_moves = np.array([state._player], np.int8), np.array([last_move], np.int16)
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


class _Unstated(str):
    """A default, which can be told from the same text given by a user."""


UNSTATED = _Unstated("planes")


class Declared(BatchAgent):
    """Plays for a user's object. That may say what it sees and plays, by attributes `observation` and `rules`."""

    def __init__(self, player: Any, observation: str | None, rules: RulesLike | None, seed: int | None = None) -> None:
        super().__init__(seed)
        player = unwrapped(player)
        stated = observation is not None and observation is not UNSTATED
        if isinstance(declared := getattr(player, "observation", None), str) and not stated:
            observation = declared
        if isinstance(declared := getattr(player, "rules", None), Rules | str) and rules is None:
            rules = declared
        self.observation = None if observation is None else kind_name(observation)
        self.rules = None if rules is None else as_rules(rules)

    def check_rules(self, rules: Rules) -> None:
        if self.rules not in (None, rules):
            raise ValueError(
                f"agent {self.name!r} is made for {self.rules} and cannot play {rules}: change its `rules`"
            )
        kind_name(self.observation or "planes", rules)

    def observes(self) -> str | None:
        return self.observation or "planes"

    def select_moves(self, positions: Positions, noise: np.ndarray) -> np.ndarray:
        return self.take_turns(Turns.apart(positions, noise))


class GameAware(BatchAgent):
    """An agent that keeps something for each game that it plays. Subclasses write `with_slots` and `take_turns`.

    Asked directly, it follows one game, until `reset`.
    """

    _own_game: BatchAgent | None = None

    def reset(self) -> None:
        """Forget the game that `select_move` has been following."""
        self._own_game = None

    def select_moves(self, positions: Positions, noise: np.ndarray) -> np.ndarray:
        if not self.has_memory:
            return self.with_slots(len(positions)).take_turns(Turns.apart(positions, noise))
        if len(positions) != 1:
            raise ValueError(f"agent {self.name!r} has memory, so ask it about one game at a time")
        if self._own_game is None:
            self._own_game = self.with_slots(1)
        return self._own_game.take_turns(Turns.apart(positions, noise))


class Slots:
    """Tells when the game in a slot is one that an agent has not seen before."""

    def __init__(self, slots: int) -> None:
        self._identities = np.full(slots, -1, np.int64)

    def new_games(self, turns: Turns) -> np.ndarray:
        """(n,) bool: whether this is the agent's first turn in each game."""
        new = self._identities[turns.slots] != turns.identities
        self._identities[turns.slots] = turns.identities
        return new


def blank_moves(positions: Positions, noise: np.ndarray) -> np.ndarray:
    """An array for a kernel to fill. Kernels check no bounds, so this checks `noise` for them."""
    if noise.shape != positions.bitboards.shape or noise.dtype != np.uint64:
        raise ValueError(f"noise must be {len(positions)} uint64 numbers, not {noise.dtype} of shape {noise.shape}")
    return np.empty(len(noise), np.int64)


class RandomAgent(CompiledAgent):
    """Uniform over the legal moves."""

    name = "random"

    def select_moves(self, positions: Positions, noise: np.ndarray) -> np.ndarray:
        cells = blank_moves(positions, noise)
        moves.random_moves(positions.rules.grid, positions.bitboards, noise, cells)
        return cells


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
        raise AgentError.raised(agent, error, f"{where} {turns.positions[0]!r}") from error
    if cells.shape != (count,) or cells.dtype.kind not in "iu":
        raise AgentError(f"agent {agent.name!r} must return {count} integers, not {cells!r}", "illegal move")
    return np.ascontiguousarray(cells, np.int64)


def name_of(agent: Any) -> str:
    return str(getattr(agent, "name", getattr(agent, "__name__", type(agent).__name__)))


def illegal_move_error(agent: BatchAgent, state: State, move: object) -> AgentError:
    return AgentError(f"agent {agent.name!r} failed in {state!r}: {state.why_illegal(move)}", "illegal move")
