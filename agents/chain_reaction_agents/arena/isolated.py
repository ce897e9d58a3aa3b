"""A `.py` entrant in a process of its own. This guards against accidents, and is no sandbox."""

import sys
import threading
from pathlib import Path
from typing import Any

import numpy as np

from chain_reaction_env import AgentError, BatchAgent, Rules
from chain_reaction_env.agents.base import SMALL_BATCH, Turns
from chain_reaction_env.plumbing.threads import Stopped

from ..plumbing.guarded import Ended, Guarded
from . import entrant_main
from .clock import START_SECONDS, Clock, own_time
from .fingerprints import script_hash

_GRACE_SECONDS = 0.25  # before a late one is killed. Its own measure of its time decides a close case


class Isolated(BatchAgent):
    """It plays one round at a time: hold its `lock`. After any failure it is made afresh."""

    thread_safe, games_at_once = True, SMALL_BATCH
    _loaded: bool

    def __init__(self, script: str, name: str, clock: Clock, megabytes: float, log: Path) -> None:
        if getattr(sys, "frozen", False):  # `sys.executable` would start the program itself again
            raise ValueError(f"a frozen program cannot start a process for {name}: pass make_agent({script!r})")
        self.script, self.name, self.clock, self.megabytes, self.log = script, name, clock, megabytes, log
        self.declared: Rules | None = None
        self.files: list[str] = []  # that it read while it was first loaded
        self._code = script_hash(script)
        self.cannot_start = ""  # why, once that has happened. It is not tried again
        self.seconds = 0.0  # of its last answer
        self._forget_process()

    def start(self) -> None:
        """Load it, to learn how it likes to be asked."""
        try:
            self.files = self._load(None)
        except AgentError as error:
            self._give_up(error)

    def take_seat(self, rules: Rules, slots: int, seed: int) -> None:
        """As in the caller's own process, one that may hold a generator is made anew for each round."""
        self._round, self._seated = (rules, slots, seed), False
        self._loaded = self._loaded and not self.one_by_one

    def take_turns(self, turns: Turns) -> np.ndarray:
        self.seconds, moves = 0, len(turns.slots)
        if not self._seated and not self.cannot_start:
            self._sit(*self._round)
        if self.cannot_start:
            raise AgentError(self.cannot_start, "start")
        histories = {slot: turns.moves_so_far(slot) for slot in turns.slots.tolist()} if self.one_by_one else {}
        try:
            cells, seconds = self._call(self.clock.limit(moves), "move", histories, *entrant_main.packed(turns))
            self.seconds = self.clock.charge(self.name, moves, seconds)
        except AgentError:
            self._loaded = self._seated = False
            raise
        return np.frombuffer(bytearray(cells), np.int64)

    def close(self) -> None:
        self._closed = True
        if process := self._process:
            process.end()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("lock", "_process")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._forget_process()

    def _forget_process(self) -> None:
        self.lock, self._closed, self._loaded, self._seated = threading.Lock(), False, False, False
        self._process: Guarded | None = None

    def _load(self, seed: int | None) -> list[str]:
        if script_hash(self.script) != self._code:
            raise ValueError(f"{self.name} was changed during the games: resume them, and its own are played again")
        answer, seconds = self._call(START_SECONDS, "load", self.script, self.name, seed)
        if not answer:
            raise AgentError(f"it took more than {START_SECONDS} s")
        vars(self).update(answer[0], declared=answer[1], _loaded=True)
        self.clock.start(seconds)
        return answer[2]

    def _sit(self, rules: Rules, slots: int, seed: int) -> None:
        reloading = None if self._loaded else self._process
        try:
            if not self._loaded:
                self._load(seed if self.one_by_one else None)
            if self._call(START_SECONDS, "sit", rules, slots, seed)[1] == np.inf:
                raise AgentError(f"it took more than {START_SECONDS} s")
            self._seated = True
        except AgentError as error:
            if not reloading:
                return self._give_up(error)
            reloading.end()  # some files can be run only once in a process
            self._process, self._loaded = None, False
            self._sit(rules, slots, seed)

    def _give_up(self, error: AgentError) -> None:
        self.cannot_start = f"agent {self.name!r} could not start: {error}"
        if self._process:
            self._process.end()

    def _call(self, seconds: float, *request: object) -> tuple[Any, float]:
        """The answer and the time that it took, which is infinite if it had to be killed for that."""
        if self._closed:
            raise Stopped
        process = self._process = self._process or Guarded(entrant_main.__name__, self.log, self.megabytes, own_time)
        try:
            result, failure, took = process.call(request, seconds + _GRACE_SECONDS)
        except Ended as ended:
            [why], self._process = ended.args, None
            if why == "closed":
                raise Stopped from None  # the match is ending, and the entrant is not at fault
            if why == "time":
                return None, np.inf
            did = f"used more than {self.megabytes:,g} MB" if why == "memory" else f"ended with status {process.status}"
            raise AgentError(f"agent {self.name!r} {did}", why) from None
        if failure:
            raise AgentError(*failure)
        return result, took
