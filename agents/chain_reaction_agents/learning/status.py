"""How far a training run has come."""

from dataclasses import dataclass, field

from chain_reaction_env.plumbing.checks import whole, within

from .curves.points import Point, check_points
from .settings import Settings


@dataclass
class Status:
    steps: int = 0
    seconds: float = 0  # elapsed time, which the setting `minutes` limits
    cpu_seconds: float = 0  # processor time, summed over all threads
    training_seconds: float = 0  # `seconds`, without the time spent on measuring the learning curve
    training_cpu_seconds: float = 0  # `cpu_seconds`, without the time spent on measuring the learning curve
    progress: float = 0  # the share of the budget that is spent, which sets the learning rate
    sessions: int = 0  # how many times training has been started or resumed
    curve: list[Point] = field(default_factory=list)

    def __post_init__(self) -> None:
        for name in ("steps", "sessions"):
            whole(name, getattr(self, name), 0, 2**62)
        for name in ("seconds", "cpu_seconds", "training_seconds", "training_cpu_seconds", "progress"):
            within(name, getattr(self, name), 0, 1e15)
        self.curve = check_points(self.curve)

    def spent(self, settings: Settings) -> float:
        """The share of the budget that is spent, from 0 to 1.

        Resuming with a larger budget lowers this share, and so raises the learning rate again.
        """
        by_time = self.seconds / 60 / settings.minutes if settings.minutes else 0
        by_steps = self.steps / settings.steps if settings.steps else 0
        return min(1, max(by_time, by_steps))
