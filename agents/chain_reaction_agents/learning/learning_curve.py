"""The learning curve of a learner that is not one of ours, kept so that it can be plotted beside those that are."""

import itertools
import json
import math
import time
from pathlib import Path
from typing import Any

from chain_reaction_env import AnyAgent, RulesLike
from chain_reaction_env.agents.specs import as_batch_agent
from chain_reaction_env.plumbing.checks import whole, within
from chain_reaction_env.plumbing.files import write_atomically
from chain_reaction_env.plumbing.formats import Format, reading
from chain_reaction_env.plumbing.paths import FilePath

from ..arena.matches.result import MatchResult
from ..arena.matches.schedule import rules_for
from ..arena.ratings import elo_model
from ..arena.ratings.elo_model import Rating
from ..arena.ratings.ladder import has_ladder, ladder
from ..arena.studies.placement import quick_rating
from .monitor import practice_match

CURVE, POINTS_FILE = Format("curve", version=3, max_megabytes=64), "curve.json"
_KEYS = "minutes", "steps", "score", "low", "high"
# The curves of earlier releases lack these.
ELO_KEYS = "elo", "elo_low", "elo_high"
EMPTY_KEYS = "empty_score", "empty_low", "empty_high"
_MAY_CHANGE = {"steps", "opponent", "callbacks", "threads", "num_envs", "learning_rate"}  # when a run is resumed
Point = dict[str, float]


def point_of(match: MatchResult, rating: Rating | None, steps: int, seconds: float) -> Point:
    point = dict(zip(_KEYS, (seconds / 60, steps, match.score, *match.interval), strict=True))
    if not math.isnan(match.empty_score):
        point |= zip(EMPTY_KEYS, (match.empty_score, *match.empty_interval), strict=True)
    return point | dict(zip(ELO_KEYS, rating or (), strict=False))


def checked_points(points: list[Point]) -> list[Point]:
    return [
        {key: within(key, point[key], 0, 2**62) for key in _KEYS}
        | {key: within(key, point[key], -1e6, 1e6) for key in ELO_KEYS if "elo" in point}
        | {key: within(key, point[key], 0, 1) for key in EMPTY_KEYS if "empty_score" in point}
        for point in points
    ]


class LearningCurve:
    """Match results over a training run, in the folder `out`, for `plot_runs`. Its clock starts now.

    `algo` names its line in the plot. Runs whose `settings` differ only in `seed` share a line.
    A run that is `resumed_at` some steps goes on with the curve in `out`, from its last point up to there.
    If it has later points, the whole of it is first copied to curve-1.json, or to the next free number.
    """

    def __init__(self, out: FilePath, algo: str, resumed_at: int = 0, **settings: Any) -> None:
        self.path, self.points, self.began = Path(out, POINTS_FILE), list[Point](), time.monotonic()
        self.settings = {"algo": algo} | {name: str(value) for name, value in settings.items()}
        self._owns_file = self.path.exists()
        if self._owns_file and not resumed_at:
            raise FileExistsError(
                f"{out} already holds a learning curve: choose another folder, or remove it. "
                "To go on with it, pass LearningCurve resumed_at=steps, or an SB3 model's `learn` "
                "reset_num_timesteps=False"
            )
        if self._owns_file:
            self._resume(resumed_at)

    def measure(self, steps: int, agent: AnyAgent, rules: RulesLike | None = None) -> Point:
        """Score and rate `agent` as the project's trainers do theirs, after `steps` of training, and add that point."""
        started, ready = time.monotonic(), as_batch_agent(agent)
        rules = rules_for([ready], rules)
        match, rating = practice_match(ready, rules), quick_rating(ready, rules)
        self.began += time.monotonic() - started  # measuring is not training
        self.add(steps, match, rating)
        return dict(self.points[-1])

    def add(self, steps: int, match: MatchResult, rating: Rating | None = None) -> None:
        """Add what `evaluate(..., part="validation")` found after `steps` of training, and save the curve.

        Without a `rating`, it takes the rough one that this match gives, if the opponent is on a ladder.
        """
        if not rating and has_ladder(match.rules) and match.agents[1] in ladder(match.rules):
            rating = elo_model.fit({("", match.agents[1]): match.opening_scores}, ladder(match.rules))[""]
        conditions = {"rules": str(match.rules), "against": match.agents[1], "part": match.part}
        if self.points and not (conditions.items() <= self.settings.items() and steps >= self.points[-1]["steps"]):
            raise ValueError("a curve's points need the same rules, opponent and part, and steps that never fall")
        self.settings |= conditions
        earlier = [point for point in self.points if point["steps"] < steps]
        points = [*earlier, point_of(match, rating, whole("steps", steps, 0, 2**62), time.monotonic() - self.began)]
        content = CURVE.header | {"settings": self.settings, "curve": points}
        write_atomically(self.path, json.dumps(content, indent=1) + "\n", overwrite=self._owns_file)
        self.points, self._owns_file = points, True

    def _resume(self, steps: int) -> None:
        with reading(self.path):
            stored = CURVE.read_json(self.path)
            earlier, points = dict(stored["settings"]), checked_points(stored["curve"])
        for name in self.settings.keys() & earlier.keys() - _MAY_CHANGE:
            if earlier[name] != self.settings[name]:
                raise FileExistsError(
                    f"{self.path.parent} holds the curve of a run with {name}={earlier[name]}, and this one has "
                    f"{self.settings[name]}: choose another folder"
                )
        if any(point["steps"] > steps for point in points):
            copies = (self.path.with_name(f"curve-{number}.json") for number in itertools.count(1))
            write_atomically(next(copy for copy in copies if not copy.exists()), self.path.read_bytes())
        self.settings, self.points = earlier | self.settings, [point for point in points if point["steps"] <= steps]
        self.began -= 60 * self.points[-1]["minutes"] if self.points else 0
