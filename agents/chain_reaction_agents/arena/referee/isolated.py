"""Running an agent's `.py` file in its own process, under limits.

This guards against accidents, but it is not a sandbox.

An entrant is an agent that takes part in a match, and a round is a list of games between two entrants.
"""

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

# An entrant is killed once it is this many seconds over its time limit. This is not extra thinking time. Thinking is
# timed inside the entrant's own process, and an answer that took longer than the limit is still late.
_GRACE_SECONDS = 0.25
# An entrant's process is replaced after each failure, up to this many times. There is a limit because each replacement
# takes seconds, and does not help an agent that keeps failing.
_MAX_RELOADS = 10


class Isolated(OnTheClock):
    """An entrant whose `.py` file runs in a separate process, under a clock and a memory limit.

    It plays one round at a time. During the round, the caller must hold the lock `self.file.locked()`. After any
    failure, the file's agent is created again.
    """

    thread_safe = True
    games_at_once = SMALL_BATCH

    def __init__(self, source: Source, name: str, clock: Clock, limits: Limits) -> None:
        self.name = name
        self.clock = clock
        self.limits = limits
        self.file = AgentFile(source._replace(name=name), keywords={}, limits=limits, seconds=START_SECONDS)
        self.declared_rules: Rules | None = None  # the rules that the file says it is made for
        # Empty, unless the entrant has failed to start. Then it holds the reason, and starting is never retried.
        self.start_error = ""
        self._round_settings: tuple[Rules, int, int]  # the arguments of the last call to `start_round`
        self._round_agent: FileAgent | None = None  # the agent for the current round, or None if it must be created
        self._observes: str | None = None
        self._failures = 0

    @property
    def log(self) -> Path | None:
        return self.limits.log

    def start(self) -> None:
        """Load the file, and read the agent's traits (such as its batch size), rules and kind of observation."""
        self._try_to_start(self._read_traits)

    def start_round(self, rules: Rules, slots: int, seed: int) -> None:
        """Create a new agent from the file's class or function, for a round that plays `slots` games at once."""
        self._round_settings = rules, slots, seed
        self._try_to_start(self._create_agent)

    def take_turns(self, turns: Turns) -> np.ndarray:
        self.answer_seconds = 0
        self.thinking_seconds = 0
        if not self._round_agent:
            self._try_to_start(self._create_agent)
        if not self._round_agent:  # the agent could not be created
            raise AgentError(self.start_error, cause="start")
        move_count = len(turns.slots)
        try:
            cells, seconds = self._round_agent.take_timed_turns(turns, self.clock.limit(move_count) + _GRACE_SECONDS)
            self.charge(move_count, seconds)
        except AgentError:
            self._round_agent = None
            self._failures += 1
            if self._failures <= _MAX_RELOADS:
                self.file.end_process()  # creating the agent again starts a new process
            raise
        return cells

    def observes(self) -> str | None:
        return self._observes

    def __getstate__(self) -> dict[str, Any]:
        """A copy, such as one sent to a cluster's worker, creates its own agent in its own process."""
        return vars(self) | {"_round_agent": None}

    def _read_traits(self) -> None:
        agent = FileAgent(self.file, seed=0)
        for trait in TRAITS:
            if trait != "name":  # the entrant keeps the name under which it was entered
                setattr(self, trait, getattr(agent, trait))
        self.declared_rules = agent.own_rules()
        self._observes = agent.observes()

    def _create_agent(self) -> None:
        """Create the agent for the current round, warm it up, and tell the clock how long that took."""
        rules, slots, seed = self._round_settings
        started = time.perf_counter()
        agent = FileAgent(self.file, seed)
        agent.name = self.name
        agent.check_rules(rules)
        seated = agent.with_slots(slots)
        seated.warm_up(rules)
        self.clock.start(time.perf_counter() - started)
        self._round_agent = seated

    def _try_to_start(self, step: Callable[[], None]) -> None:
        """Run `step`, which is a part of starting the agent.

        If it fails in a process that was already running, it is tried once more in a fresh process. A failure in a
        fresh process is final, and sets `start_error`.
        """
        self._round_agent = None
        if self.start_error:
            return
        was_running = self.file.is_running
        try:
            step()
        except FileChanged:  # editing the file after it was entered is the user's error, not the agent's failure
            raise
        except (AgentError, ValueError) as error:
            self.file.end_process()
            if was_running:  # state left in the process by earlier games may be the cause
                return self._try_to_start(step)
            self.start_error = f"agent {self.name!r} could not start: {error}"
