"""A `.py` entrant under the referee. This guards against accidents, and is no sandbox."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from chain_reaction_env import AgentError, Rules
from chain_reaction_env.agents.base import SMALL_BATCH, Turns
from chain_reaction_env.agents.sources import Source

from ...external.files.agent import FileAgent
from ...external.files.guarded import Limits
from ...external.files.messages import TRAITS
from ...external.files.process import AgentFile, FileChanged
from .clock import START_SECONDS, Clock, OnTheClock

_GRACE_SECONDS = 0.25  # before a late one is killed. Its own measure of its time decides a close case
_RELOADS = 10  # after so many failures it keeps its process, since a new one takes seconds and has not helped


class Isolated(OnTheClock):
    """It plays one round at a time, for which its `file` must be locked. After any failure it is made afresh."""

    thread_safe = True
    games_at_once = SMALL_BATCH

    def __init__(self, source: Source, name: str, clock: Clock, limits: Limits) -> None:
        self.name = name
        self.clock = clock
        self.limits = limits
        self.file = AgentFile(source._replace(name=name), {}, limits, START_SECONDS)
        self.declared: Rules | None = None  # the rules that it says it is made for
        self.cannot_start = ""  # why, once that has happened. It is not tried again
        self._seated: FileAgent | None = None
        self._observes: str | None = None
        self._failures = 0

    @property
    def log(self) -> Path | None:
        return self.limits.log

    def start(self) -> None:
        """Load it, to learn how it likes to be asked."""
        self._try_to_start(self._read_traits)

    def take_seat(self, rules: Rules, slots: int, seed: int) -> None:
        """Each round has a new agent, from the file's class or function."""
        self._round = rules, slots, seed
        self._try_to_start(self._sit)

    def take_turns(self, turns: Turns) -> np.ndarray:
        self.took = 0
        self.thought = 0
        if not self._seated:
            self._try_to_start(self._sit)
        if not self._seated:  # that has failed too
            raise AgentError(self.cannot_start, "start")
        moves = len(turns.slots)
        try:
            cells, seconds = self._seated.timed_turns(turns, self.clock.limit(moves) + _GRACE_SECONDS)
            self.charge(moves, seconds)
        except AgentError:
            self._seated = None
            self._failures += 1
            if self._failures <= _RELOADS:
                self.file.end_process()
            raise
        return cells

    def observes(self) -> str | None:
        return self._observes

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_seated": None}

    def _read_traits(self) -> None:
        agent = FileAgent(self.file, 0)
        for trait in TRAITS:
            if trait != "name":
                setattr(self, trait, getattr(agent, trait))
        self.declared = agent.own_rules()
        self._observes = agent.observes()

    def _sit(self) -> None:
        rules, slots, seed = self._round
        started = time.perf_counter()
        agent = FileAgent(self.file, seed)
        agent.name = self.name
        agent.check_rules(rules)
        seated = agent.with_slots(slots)
        seated.warm_up(rules)
        self.clock.start(time.perf_counter() - started)
        self._seated = seated

    def _try_to_start(self, step: Callable[[], None]) -> None:
        """If `step` fails, try once more in a fresh process, and then set `cannot_start`."""
        self._seated = None
        if self.cannot_start:
            return
        was_running = self.file.is_running
        try:
            step()
        except FileChanged:
            raise
        except (AgentError, ValueError) as error:
            self.file.end_process()
            if was_running:  # what earlier games left in that process may be to blame
                return self._try_to_start(step)
            self.cannot_start = f"agent {self.name!r} could not start: {error}"
