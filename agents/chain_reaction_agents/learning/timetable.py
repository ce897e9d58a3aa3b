"""The timetable for measuring the points of a run's learning curve."""

from ..plumbing.clock import working_time
from .status import Status

_POINTS = 20  # roughly how many points a curve gets by default
_RUN_TO_MEASURING_RATIO = 20  # By default, measuring may take at most a twentieth of the time.
_NEVER = 2**62  # a number of steps that no run reaches


class Timetable:
    """Decides when the next point is due.

    With `every`, a point is due at each multiple of that many steps. Otherwise the points are spread over the budget.
    They come more often at first, when a learner changes most.
    """

    def __init__(self, status: Status, every: int | None) -> None:
        self._status = status
        self._every = every
        # When the next point is due. `note_point` sets these three.
        self._next_steps: int
        self._next_progress: float
        self._next_time: float
        self.note_point(seconds=0)  # schedules the first point

    @property
    def steps_left(self) -> int:
        """The steps until the next point is due. Without `every`, this is a huge number."""
        return self._next_steps - self._status.steps

    @property
    def is_due(self) -> bool:
        if self._every:
            return self.steps_left <= 0
        return self._status.progress >= self._next_progress and working_time() >= self._next_time

    def allow_for(self, seconds: float, budget: float) -> None:
        """Delay the first point if measuring it would use too much of the budget.

        `seconds` is how long one point takes to measure, and `budget` is the run's length in seconds.
        """
        if _RUN_TO_MEASURING_RATIO * seconds > budget:
            self.note_point(seconds)  # Wait as long as if a point had just been measured.

    def note_point(self, seconds: float) -> None:
        """Schedule the next point, after a point that took `seconds` to measure."""
        steps = self._status.steps
        progress = self._status.progress
        self._next_steps = (steps // self._every + 1) * self._every if self._every else _NEVER
        # Progress doubles from point to point, until the gap reaches 1 / _POINTS: say 1%, 2%, 4%, 8%, 13%, 18%, ...
        self._next_progress = min(progress + 1 / _POINTS, 2 * progress)
        # Measuring may take only a twentieth of the time, so 19 times `seconds` must pass before the next point.
        self._next_time = working_time() + (_RUN_TO_MEASURING_RATIO - 1) * seconds
