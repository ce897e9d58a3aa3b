"""The learning curve of a learner that is not one of ours, kept so that it can be plotted beside those that are."""

import json
import time
from pathlib import Path
from typing import Any

from chain_reaction_env.plumbing.checks import whole, within
from chain_reaction_env.plumbing.files import FilePath, Format, write_atomically

from ..arena.result import MatchResult

CURVE, POINTS_FILE = Format("curve", version=1, max_megabytes=64), "curve.json"
_KEYS = "minutes", "steps", "score", "low", "high"
Point = dict[str, float]


def point_of(match: MatchResult, steps: int, seconds: float) -> Point:
    return dict(zip(_KEYS, (seconds / 60, steps, match.score, *match.interval), strict=True))


def checked_points(points: list[Point]) -> list[Point]:
    return [{key: within(key, point[key], 0, 2**62) for key in _KEYS} for point in points]


class LearningCurve:
    """Match results over a training run, in the folder `out`, for `plot_runs`. Its clock starts now.

    `algo` names its line in the plot. Runs whose `settings` differ only in `seed` share a line.
    """

    def __init__(self, out: FilePath, algo: str, **settings: Any) -> None:
        self.path, self.points, self.began = Path(out, POINTS_FILE), list[Point](), time.monotonic()
        self.settings = {"algo": algo} | {name: str(value) for name, value in settings.items()}
        if self.path.exists():
            raise FileExistsError(f"{out} already holds a learning curve: choose another folder, or remove it")

    def add(self, steps: int, match: MatchResult) -> None:
        """Add what `evaluate(..., part="validation")` found after `steps` of training, and save the curve."""
        conditions = {"rules": str(match.rules), "against": match.agents[1], "part": match.part}
        if self.points and not (conditions.items() <= self.settings.items() and steps >= self.points[-1]["steps"]):
            raise ValueError("a curve's points need the same rules, opponent and part, and steps that never fall")
        self.settings |= conditions
        earlier = [point for point in self.points if point["steps"] < steps]
        points = [*earlier, point_of(match, whole("steps", steps, 0, 2**62), time.monotonic() - self.began)]
        content = CURVE.header | {"settings": self.settings, "curve": points}
        write_atomically(self.path, json.dumps(content, indent=1) + "\n", overwrite=bool(self.points))
        self.points = points
