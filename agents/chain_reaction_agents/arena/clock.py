"""The clock of a refereed match."""

import os
import time
from pathlib import Path
from typing import BinaryIO

import numpy as np

from chain_reaction_env import AgentError, BatchAgent
from chain_reaction_env.agents.base import CompiledAgent, Turns, ask

START_SECONDS = 50  # for an entrant to load, and to compile what its first moves need
_THIS_THREAD = "thread-self"
_HAS_SCHEDSTAT = Path("/proc", _THIS_THREAD, "schedstat").exists()


def own_time(process: int | str = _THIS_THREAD) -> float:
    """Seconds that stand still while a thread waits for a free core. Only Linux tells how long that is."""
    if not _HAS_SCHEDSTAT:
        return time.monotonic()
    with open(f"/proc/{process}/schedstat", "rb", buffering=0) as file:  # noqa: PTH123 - it is read at every move
        while True:  # until no wait has come between the two readings
            before, now, after = _waited(file), time.monotonic(), _waited(file)
            if before == after:
                return now - after / 1e9


def _waited(schedstat: BinaryIO) -> int:
    return int(os.pread(schedstat.fileno(), 64, 0).split()[1])


class Clock:
    """One entrant's. A batch gets the time of its moves. The first of about its size may also use the allowance."""

    def __init__(self, move_seconds: float) -> None:
        self.move_seconds, self._allowance, self._most_needed = move_seconds, float(START_SECONDS), 0.0
        self.start(0)

    def start(self, seconds: float) -> None:
        """The entrant was made anew, which took `seconds`."""
        self._spare, self._used, self._sizes = min(self._allowance, START_SECONDS - seconds), 0.0, set[int]()

    def limit(self, moves: int) -> float:
        return moves * self.move_seconds + (0 if _size(moves) in self._sizes else max(0, self._spare - self._used))

    def charge(self, name: str, moves: int, seconds: float) -> float:
        """The part of `seconds` that counts as thinking. AgentError if they are too many."""
        if seconds > self.limit(moves):
            # One that always hangs must not get the whole allowance in every game.
            self._allowance = min(self._allowance, 2 * self._most_needed)
            raise AgentError(f"agent {name!r} took more than {self.move_seconds:g} s a move", "time")
        first, extra = _size(moves) not in self._sizes, max(0.0, seconds - moves * self.move_seconds)
        self._sizes.add(_size(moves))
        self._used += extra
        self._most_needed = max(self._most_needed, self._used)
        return 0 if first and extra else max(0.0, seconds)  # `own_time` joins two clocks, which can differ a little


class Timed(BatchAgent):
    """An agent in this process, for one runner. It cannot be stopped, but a late move still fails."""

    def __init__(self, agent: BatchAgent, clock: Clock) -> None:
        self.agent, self.clock, self.name, self.one_by_one = agent, clock, agent.name, agent.one_by_one
        self.seconds = 0.0  # of its last answer

    def take_turns(self, turns: Turns) -> np.ndarray:
        # A kernel never sleeps, but it may wait for the GIL while other threads play.
        now = time.thread_time if isinstance(self.agent, CompiledAgent) else own_time
        started = now()
        cells = ask(self.agent, turns)
        self.seconds = self.clock.charge(self.name, len(cells), now() - started)
        return cells


def _size(moves: int) -> int:
    return (moves - 1).bit_length()
