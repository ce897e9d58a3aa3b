"""When a run measures a point of its learning curve."""

from ..plumbing.clock import working_time
from .status import Status

_POINTS = 20
_WORK_PER_MEASURING = 20  # so measuring takes at most a twentieth of the time
_NEVER = 2**62


class Timetable:
    """At each multiple of `every` steps. Without that, more often at first, where a learner changes most."""

    def __init__(self, status: Status, every: int | None) -> None:
        self._status = status
        self._every = every
        self.note_point(seconds=0)

    @property
    def steps_left(self) -> int:
        return self._next_steps - self._status.steps

    @property
    def is_due(self) -> bool:
        if self._every:
            return self.steps_left <= 0
        return self._status.progress >= self._next_progress and working_time() >= self._next_time

    def allow_for(self, seconds: float, budget: float) -> None:
        """Put the first point off if its `seconds` would take too much of a `budget` in seconds."""
        if _WORK_PER_MEASURING * seconds > budget:
            self.note_point(seconds)

    def note_point(self, seconds: float) -> None:
        """One has just been measured, in so many `seconds`."""
        steps = self._status.steps
        progress = self._status.progress
        self._next_steps = (steps // self._every + 1) * self._every if self._every else _NEVER
        self._next_progress = min(progress + 1 / _POINTS, 2 * progress)
        self._next_time = working_time() + (_WORK_PER_MEASURING - 1) * seconds
