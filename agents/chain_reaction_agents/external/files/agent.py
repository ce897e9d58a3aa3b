"""`FileAgent`, the proxy for an agent that is defined in a user's `.py` file.

The file runs in a child process. There, a `Host` (see host.py) keeps the real agents, and knows each by a number. The
proxy sends each call to the `Host`, together with the number of its real agent.
"""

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

from .messages import TRAITS, pack_turns
from .process import AgentFile

_numbers = itertools.count()


class FileAgent(RemoteAgent):
    """A proxy for an agent in a file's process.

    The real agent is made along with the proxy, by calling the file's class or function. The file may later run in a
    new process, as when the proxy is sent to a cluster's worker. The real agent is then made again in the new process.
    """

    # `_take_number` sets these attributes.
    _number: int  # the number by which the `Host` knows the real agent
    _host_process: object  # the process that holds the real agent, or None until that agent is made

    def __init__(self, file: AgentFile, seed: int | None) -> None:
        super().__init__(seed)
        self.file = file
        self._seed = seed
        # None, except in a proxy that `with_slots` has made. There it holds the original proxy and the number of slots.
        self._origin: tuple[FileAgent, int] | None = None
        self._saved: bytes | None = None  # in a copy of a proxy: the pickled real agent, waiting to be restored
        self._take_number()
        with file.locked():
            for trait, value in self._make().items():
                setattr(self, trait, value)

    def make_again(self, seed: int | None) -> "FileAgent":
        """Make another agent from the file, without running the file again."""
        again = FileAgent(self.file, seed)
        again.name = self.name
        return again

    def fetch_real_agent(self) -> BatchAgent:
        """Copy the real agent from the child process into this one. If it cannot be copied, return the proxy."""
        with contextlib.suppress(ImportError, AgentError, ValueError):
            return pickle.loads(self._ask("save"))
        return self

    def with_slots(self, slots: int) -> "FileAgent":
        return self._copy_proxy(self.file, origin=(self, slots))

    def without_process(self) -> "FileAgent":
        """A copy of this agent that starts no process until it is first asked something.

        The original agent's child process keeps running until no proxy uses it.
        """
        file = copy.copy(self.file)  # `AgentFile.__getstate__` leaves the process out of the copy
        if not self._origin:
            return self._copy_proxy(file, origin=None)
        parent, slots = self._origin
        twin_of_parent = parent._copy_proxy(file, origin=None)
        return self._copy_proxy(file, origin=(twin_of_parent, slots))

    def _copy_proxy(self, file: AgentFile, origin: "tuple[FileAgent, int] | None") -> "FileAgent":
        """A new proxy with this proxy's attributes. Its real agent is made only when it is first needed."""
        twin = object.__new__(FileAgent)
        for name in *TRAITS, "_seed":
            setattr(twin, name, getattr(self, name))
        twin.file = file
        twin._origin = origin
        twin._saved = None
        twin._take_number()
        return twin

    def take_turns(self, turns: Turns) -> np.ndarray:
        moves, _ = self.take_timed_turns(turns, seconds=math.inf)
        return moves

    def take_timed_turns(self, turns: Turns, seconds: float) -> tuple[np.ndarray, float]:
        """The agent's moves, and the seconds that it took to choose them, as measured in the file's process.

        If the agent had to be stopped, there are no moves and the time is infinite.
        """
        request = pack_turns(turns, self.needs_history)
        with self.file.locked():
            self._ensure_real_agent()
            move_bytes, took = self.file.timed_call(seconds, "move", self._number, self.name, *request)
        return np.frombuffer(bytearray(move_bytes or b""), np.int64), took

    def select_moves(self, positions: Positions, noise: np.ndarray) -> np.ndarray:
        if self.has_memory:
            # Such an agent must be told which game it is playing. The base class does that, by calling `take_turns`.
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
        """Call `Host.<method>` for the real agent. To call one of the agent's own methods, pass "call" and its name."""
        with self.file.locked():
            self._ensure_real_agent()
            return self.file.call(method, self._number, *arguments)

    def _ensure_real_agent(self) -> None:
        """Restore or remake the real agent, unless the process that is running the file already holds it."""
        process = self.file.process()
        if self._host_process is process:
            return
        if self._saved is not None:
            self.file.call("restore", self._number, self._saved)
        elif self._origin:
            parent, slots = self._origin
            parent._ensure_real_agent()
            self.file.call("with_slots", self._number, parent._number, slots)
        else:
            self._make()
        self._host_process = process
        self._saved = None

    def _make(self) -> dict[str, Any]:
        """Make the real agent, and return those of its attributes that the proxy copies (`TRAITS`)."""
        process = self.file.process()
        traits = self.file.call("make", self._number, self._seed)
        self._host_process = process
        return traits

    def _take_number(self) -> None:
        """Take a new number for the real agent. The `Host` drops that agent once this proxy is gone."""
        self._number = next(_numbers)
        self._host_process = None
        weakref.finalize(self, functools.partial(self.file.released.append, self._number))

    def __getstate__(self) -> dict[str, Any]:
        """The state to pickle. A copy made during games includes the agent's memory, so that it can continue them."""
        state = vars(self) | {"_host_process": None}
        # A proxy is in play if it came from `with_slots` and its real agent has been made.
        in_play = self._origin and self._host_process
        if in_play and self.has_memory:
            state["_saved"] = self._ask("save")
        elif in_play and self.one_by_one:
            # A `one_by_one` agent passes one position at a time to a user's object. Even with no memory of the game,
            # that object may hold a random generator. Saving the agent keeps that generator's state.
            with contextlib.suppress(AgentError, ValueError):
                state["_saved"] = self._ask("save")
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._take_number()


def open_file(source: Source, keywords: dict[str, Any], seed: int | None) -> FileAgent:
    """Make the agent that `source` names, which comes from a `.py` file."""
    return FileAgent(AgentFile(source, keywords), seed)


def in_this_process(agent: BatchAgent) -> BatchAgent:
    """Bring a file's agent into this process if possible. Any other agent is returned unchanged.

    Sometimes the agent in a user's file is one of this package's own. Some callers need that agent's internals, and
    cannot reach them through the proxy.
    """
    return agent.fetch_real_agent() if isinstance(agent, FileAgent) else agent
