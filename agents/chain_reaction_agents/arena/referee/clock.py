"""The clock of a refereed match."""

import math
import time

import numpy as np

from chain_reaction_env import AgentError, BatchAgent
from chain_reaction_env.agents.base import CompiledAgent, Turns, ask

from ...plumbing.clock import own_time

START_SECONDS = 50  # for an entrant to load, and to compile what its first moves need


class Clock:
    """One entrant's. A batch gets the time of its moves. The first of about its size may also use the allowance."""

    def __init__(self, move_seconds: float) -> None:
        self.move_seconds = move_seconds
        self._allowance = float(START_SECONDS)
        self._most_needed = 0.0
        self.start(0)

    def start(self, seconds: float) -> None:
        """The entrant was made anew, which took `seconds`."""
        self._spare = min(self._allowance, START_SECONDS - seconds)
        self._used = 0.0
        self._sizes = set[int]()

    def limit(self, moves: int) -> float:
        return moves * self.move_seconds + (0 if _size(moves) in self._sizes else max(0, self._spare - self._used))

    def charge(self, name: str, moves: int, seconds: float) -> float:
        """The part of `seconds` that counts as thinking. AgentError if they are too many."""
        if seconds > self.limit(moves):
            # One that always hangs must not get the whole allowance in every game.
            self._allowance = min(self._allowance, 2 * self._most_needed)
            raise AgentError(f"agent {name!r} took more than {self.move_seconds:g} s a move", "time")
        first = _size(moves) not in self._sizes
        extra = max(0.0, seconds - moves * self.move_seconds)
        self._sizes.add(_size(moves))
        self._used += extra
        self._most_needed = max(self._most_needed, self._used)
        return 0 if first and extra else max(0.0, seconds)  # `own_time` joins two clocks, which can differ a little


class OnTheClock(BatchAgent):
    """An agent that is timed by itself, leaving out its waits for a core."""

    clock: Clock
    took = 0.0  # the seconds of its last answer, late or not
    thought = 0.0  # the same, unless it drew on the allowance for starting

    def charge(self, moves: int, seconds: float) -> None:
        """`seconds` is infinite if it was stopped at its limit."""
        self.took = max(0.0, seconds) if seconds < math.inf else self.clock.limit(moves)
        self.thought = self.clock.charge(self.name, moves, seconds)


class Timed(OnTheClock):
    """An agent in this process, for one runner. It cannot be stopped, but a late move still fails."""

    def __init__(self, agent: BatchAgent, clock: Clock) -> None:
        self.agent = agent
        self.clock = clock
        self.name = agent.name
        self.one_by_one = agent.one_by_one

    def take_turns(self, turns: Turns) -> np.ndarray:
        self.took = 0
        self.thought = 0
        started = own_time()
        started_working = time.thread_time()
        cells = ask(self.agent, turns)
        seconds = own_time() - started
        worked = time.thread_time() - started_working
        # A kernel never sleeps, but it may wait for the GIL. On Windows the time worked moves in steps of 16 ms.
        if isinstance(self.agent, CompiledAgent) and worked:
            seconds = min(seconds, worked)
        self.charge(len(cells), seconds)
        return cells


def _size(moves: int) -> int:
    return (moves - 1).bit_length()
