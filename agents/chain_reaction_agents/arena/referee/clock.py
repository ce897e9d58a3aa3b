"""The clock that enforces a match's time limit for each move.

An entrant is an agent that takes part in the match. It is asked for its moves in batches, one move for each game.
"""

import math
import time

import numpy as np

from chain_reaction_env import AgentError, BatchAgent
from chain_reaction_env.agents.base import CompiledAgent, Turns, ask

from ...plumbing.clock import own_time

START_SECONDS = 50  # The start-up allowance: time for an entrant to load, and to compile the code for its first moves.


class Clock:
    """The time limit of one entrant.

    A batch of n moves may take n * `move_seconds`. But a network may be compiled again for each new batch size, which
    takes extra time. So the sizes are grouped into classes (1, 2, 3 to 4, 5 to 8, and so on), and the first batch in
    each class may also use what is left of the start-up allowance, START_SECONDS.
    """

    def __init__(self, move_seconds: float) -> None:
        self.move_seconds = move_seconds
        self._allowance_cap = float(START_SECONDS)  # `charge` lowers this after a late batch
        self._most_needed = 0.0  # the highest value that `_used` has ever reached
        self.start(seconds=0)

    def start(self, seconds: float) -> None:
        """Reset the clock after the entrant's agent has been created anew. `seconds` is how long the creation took."""
        self._allowance = min(self._allowance_cap, START_SECONDS - seconds)  # the allowance that remains for moves
        self._used = 0.0  # how much of `_allowance` the moves have used
        self._classes_seen = set[int]()  # the size classes of the batches since this start

    def limit(self, moves: int) -> float:
        """The number of seconds that a batch may take. `moves` is the number of moves in it."""
        usable_allowance = 0 if _size_class(moves) in self._classes_seen else max(0, self._allowance - self._used)
        return moves * self.move_seconds + usable_allowance

    def charge(self, name: str, moves: int, seconds: float) -> float:
        """Return the part of `seconds` that counts as thinking, or raise AgentError if the batch was late."""
        if seconds > self.limit(moves):
            # After a failure, `start` may renew the allowance. An entrant that always hangs could then waste all of it
            # in every game. So the allowance is cut to twice the most that the entrant has needed so far.
            self._allowance_cap = min(self._allowance_cap, 2 * self._most_needed)
            raise AgentError(f"agent {name!r} took more than {self.move_seconds:g} s a move", cause="time")
        is_first_of_its_class = _size_class(moves) not in self._classes_seen
        overtime = max(0.0, seconds - moves * self.move_seconds)
        self._classes_seen.add(_size_class(moves))
        self._used += overtime
        self._most_needed = max(self._most_needed, self._used)
        if is_first_of_its_class and overtime:
            return 0  # the batch used the start-up allowance, so its time is not counted as thinking
        # `seconds` is elapsed time minus time spent waiting for a core. Two different clocks measure these, so the
        # difference can be slightly negative.
        return max(0.0, seconds)


class OnTheClock(BatchAgent):
    """An agent that times its own answers. Time spent waiting for a free core is not counted."""

    clock: Clock
    answer_seconds = 0.0  # How long the last answer took, even if it was late.
    thinking_seconds = 0.0  # Equal to `answer_seconds`, or 0 if the answer was late or used the start-up allowance.

    def charge(self, moves: int, seconds: float) -> None:
        """Record an answer's time, and charge it to the clock.

        `seconds` is infinite if the agent was stopped at its limit.
        """
        self.answer_seconds = max(0.0, seconds) if seconds < math.inf else self.clock.limit(moves)
        self.thinking_seconds = self.clock.charge(self.name, moves, seconds)


class Timed(OnTheClock):
    """A timed agent that runs in this process. It cannot be interrupted, so a late move fails only once it arrives.

    Each round of games makes a `Timed` of its own, but all of an entrant's `Timed` objects share one `Clock`.
    """

    def __init__(self, agent: BatchAgent, clock: Clock) -> None:
        self.agent = agent
        self.clock = clock
        self.name = agent.name
        self.one_by_one = agent.one_by_one

    def take_turns(self, turns: Turns) -> np.ndarray:
        self.answer_seconds = 0
        self.thinking_seconds = 0
        started = own_time()
        cpu_started = time.thread_time()
        cells = ask(self.agent, turns)
        seconds = own_time() - started
        cpu_seconds = time.thread_time() - cpu_started
        # `seconds` includes waits for Python's global lock (the GIL). A compiled agent does nothing but compute, so its
        # processor time is fairer. Windows counts processor time in steps of 16 ms, so a reading of 0 is ignored.
        if isinstance(self.agent, CompiledAgent) and cpu_seconds:
            seconds = min(seconds, cpu_seconds)
        self.charge(len(cells), seconds)
        return cells


def _size_class(moves: int) -> int:
    """The size class of a batch. The classes are 1, 2, 3 to 4, 5 to 8 moves, and so on."""
    return (moves - 1).bit_length()
