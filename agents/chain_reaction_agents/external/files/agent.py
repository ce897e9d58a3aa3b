"""`FileAgent`: it stands in for an agent that lives in the process of its `.py` file."""

import contextlib
import copy
import functools
import itertools
import math
import pickle
import weakref
from typing import Any

import numpy as np

from chain_reaction_env.agents.base import BatchAgent, Turns
from chain_reaction_env.agents.errors import AgentError
from chain_reaction_env.agents.per_game import RemoteAgent
from chain_reaction_env.agents.sources import Source
from chain_reaction_env.game.positions import Positions
from chain_reaction_env.game.rules import Rules
from chain_reaction_env.game.state import State

from .messages import TRAITS, packed
from .process import AgentFile

_numbers = itertools.count()


class FileAgent(RemoteAgent):
    """Making one calls the file's class or function. In a new process, such as a worker's, that is done again."""

    _home: object  # the process that holds it

    def __init__(self, file: AgentFile, seed: int | None) -> None:
        super().__init__(seed)
        self.file = file
        self._seed = seed
        self._origin: tuple[FileAgent, int] | None = None  # of a twin from `with_slots`, and its slots
        self._saved: bytes | None = None  # of a copy: the agent as it was then
        self._take_number()
        with file.held():
            for trait, value in self._make().items():
                setattr(self, trait, value)

    def made_again(self, seed: int | None) -> "FileAgent":
        """Another agent of the file, which is not run again for that."""
        again = FileAgent(self.file, seed)
        again.name = self.name
        return again

    def fetched(self) -> BatchAgent:
        """The agent itself, for a caller that needs the inside of one of the package's own. Otherwise the stand-in."""
        with contextlib.suppress(ImportError, AgentError, ValueError):
            return pickle.loads(self._ask("save"))
        return self

    def with_slots(self, slots: int) -> "FileAgent":
        return self._twin(self.file, (self, slots))

    def asleep(self) -> "FileAgent":
        """The same agent, with no process until it is asked. Ours ends as soon as nobody else holds it."""
        file = copy.copy(self.file)
        if not self._origin:
            return self._twin(file, None)
        origin, slots = self._origin
        return self._twin(file, (origin._twin(file, None), slots))

    def _twin(self, file: AgentFile, origin: "tuple[FileAgent, int] | None") -> "FileAgent":
        twin = object.__new__(FileAgent)
        for name in *TRAITS, "_seed":
            setattr(twin, name, getattr(self, name))
        twin.file = file
        twin._origin = origin
        twin._saved = None
        twin._take_number()
        return twin

    def take_turns(self, turns: Turns) -> np.ndarray:
        return self.timed_turns(turns, math.inf)[0]

    def timed_turns(self, turns: Turns, seconds: float) -> tuple[np.ndarray, float]:
        """The moves and its own time for them. If it had to be stopped, there are none, and the time is infinite."""
        request = packed(turns, self.needs_history)
        with self.file.held():
            self._be_there()
            cells, took = self.file.timed_call(seconds, "move", self._number, self.name, *request)
        return np.frombuffer(bytearray(cells or b""), np.int64), took

    def select_moves(self, positions: Positions, noise: np.ndarray) -> np.ndarray:
        if self.has_memory:
            return super().select_moves(positions, noise)
        return self._ask("call", "select_moves", positions, noise)

    def warm_up(self, rules: Rules) -> None:
        self._ask("warm_up", rules)

    def check_rules(self, rules: Rules) -> None:
        self._ask("call", "check_rules", rules)

    def own_rules(self) -> Rules | None:
        return self._ask("call", "own_rules")

    def observes(self) -> str | None:
        return self._ask("call", "observes")

    def shipped_weights(self, rules: Rules) -> str | None:
        return self._ask("call", "shipped_weights", rules)

    def move_values(self, state: State) -> dict[int, float] | None:
        return self._ask("call", "move_values", state)

    def describe(self, value: float) -> str:
        return self._ask("call", "describe", value)

    def prospects(self, value: float) -> float | None:
        return self._ask("call", "prospects", value)

    def _ask(self, method: str, *arguments: Any) -> Any:
        with self.file.held():
            self._be_there()
            return self.file.call(method, self._number, *arguments)

    def _be_there(self) -> None:
        """In the file's present process."""
        process = self.file.process()
        if self._home is process:
            return
        if self._saved is not None:
            self.file.call("restore", self._number, self._saved)
        elif self._origin:
            origin, slots = self._origin
            origin._be_there()
            self.file.call("seat", self._number, origin._number, slots)
        else:
            self._make()
        self._home = process
        self._saved = None

    def _make(self) -> dict[str, Any]:
        process = self.file.process()
        traits = self.file.call("make", self._number, self._seed)
        self._home = process
        return traits

    def _take_number(self) -> None:
        self._number = next(_numbers)
        self._home = None
        weakref.finalize(self, functools.partial(self.file.released.append, self._number))

    def __getstate__(self) -> dict[str, Any]:
        """In the midst of its games, a copy must go on from what the agent remembers."""
        state = vars(self) | {"_home": None}
        if self._origin and self._home and self.has_memory:
            state["_saved"] = self._ask("save")
        elif self._origin and self._home and self.one_by_one:  # it may hold a generator, if it can be copied at all
            with contextlib.suppress(AgentError, ValueError):
                state["_saved"] = self._ask("save")
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._take_number()


def open_file(source: Source, keywords: dict[str, Any], seed: int | None) -> FileAgent:
    """The agent of a `.py` spec."""
    return FileAgent(AgentFile(source, keywords), seed)


def in_this_process(agent: BatchAgent) -> BatchAgent:
    """For a caller that needs the inside of one of the package's agents, which a file may have made."""
    return agent.fetched() if isinstance(agent, FileAgent) else agent
