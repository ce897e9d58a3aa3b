"""The learning curve of a user's own learner, stored so that it can be plotted beside the built-in trainers."""

import dataclasses
import itertools
from pathlib import Path
from typing import Any

from chain_reaction_env import AnyAgent, Rules, RulesLike
from chain_reaction_env.agents.specs import as_batch_agent
from chain_reaction_env.game.rules import as_rules
from chain_reaction_env.plumbing.checks import whole
from chain_reaction_env.plumbing.paths import FilePath

from ...arena.matches.result import MatchResult
from ...arena.matches.schedule import rules_for
from ...arena.ratings import elo_model
from ...arena.ratings.elo_model import Rating
from ...arena.ratings.ladder import elo_name, has_ladder, ladder
from ...plumbing.clock import Elapsed, Stopwatch, measuring
from ...plumbing.outputs import Output, write_file
from ...sizing import yardstick
from .curve_files import CURVE, POINTS_FILE, curve_text, read_curve
from .plotting import in_a_notebook
from .points import Point, play_for_point, point_of

# The settings that may change when a run is resumed
_MAY_CHANGE = {"steps", "opponent", "callbacks", "threads", "num_envs", "learning_rate"}


class LearningCurve:
    """The learning curve of a learner of your own, kept in a folder for `plot_runs`. Its clock starts when it is made.

    No other program or thread can write the curve until it is closed. It is closed when you call `close()`, when its
    `with` block ends, or when the program ends.

    Args:
        out: The folder in which curve.json is written.
        algo: The name of the curve's line in a plot.
        resumed_at: The number of steps that the learner has already made. If this is above 0, the curve in `out` is
            continued. If it has points after that step, they are dropped, but the whole curve is first copied to
            curve-1.json (or curve-2.json if that exists, and so on).
        overwrite: Whether an earlier run's curve in `out` may be replaced. That happens when the first point is added.
        **settings: Whatever describes the run, such as `lr=0.01`. Runs that differ only in `seed` share a line. The
            setting `rules` also says which game is measured.

    Example:
        >>> with LearningCurve("runs/mine-0", "mine", seed=0) as curve:
        ...     point = curve.measure(1000, "minimax:depth=1", games=10)
        >>> point["steps"]
        1000
    """

    def __init__(
        self, out: FilePath, algo: str, resumed_at: int = 0, *, overwrite: bool = False, **settings: Any
    ) -> None:
        resumed_at = whole("resumed_at", resumed_at, 0, 2**62)
        self.path = Path(out, POINTS_FILE)
        self.points: list[Point] = []
        rules = settings.pop("rules", None)
        self.settings = {"algo": algo} | {name: str(value) for name, value in settings.items()}
        if rules is not None:
            self.settings["rules"] = str(as_rules(rules))
        self._stopwatch = Stopwatch()
        refusal = (
            f"{out} already holds a learning curve: choose another folder, or replace it with overwrite=True. "
            "To go on with it, pass resumed_at=steps to LearningCurve, or pass reset_num_timesteps=False to an SB3 "
            "model's `learn`"
        )
        self._file = Output(self.path, CURVE.mark, overwrite=overwrite, resume=resumed_at > 0, refusal=refusal)
        try:
            if resumed_at and self.path.exists():
                self._resume(resumed_at)
        except BaseException:
            self.close()
            raise

    def measure(
        self,
        steps: int,
        agent: AnyAgent,
        rules: RulesLike | None = None,
        *,
        games: int | None = None,
        threads: int | None = None,
    ) -> Point:
        """Score and rate the agent in the same way as the built-in trainers. Add the point, and save the curve.

        Args:
            steps: How many steps the agent has trained for.
            agent: Any agent: a text spec such as "minimax", a path, a module, a model, a function or an object.
            rules: By default the curve's rules, or else the agent's own rules, or else paper 5x5.
            games: How many games are played for the score. About as many again are played for the rating. By default
                200, and fewer on large boards.
            threads: How many threads play. By default one for each core.

        Returns:
            The new point.
        """
        with measuring():
            batch_agent = as_batch_agent(agent)
            rules = rules_for([batch_agent], self.settings.get("rules") if rules is None else rules)
            self._check(steps, rules, against=yardstick(rules), part="validation")
            match, rating = play_for_point(batch_agent, rules, games, threads)
            self.add(steps, match, rating)
        return dict(self.points[-1])

    def add(self, steps: int, match: MatchResult, rating: Rating | None = None) -> None:
        """Add a point from a match of your own, and save the curve.

        Args:
            steps: How many steps the agent has trained for.
            match: What `evaluate(..., part="validation")` returned.
            rating: The agent's rating. By default it is estimated roughly from this match, provided that the
                package knows the opponent's rating under these rules.
        """
        _, opponent = match.agents  # The learner comes first.
        self._check(steps, match.rules, opponent, match.part)
        with measuring():
            self._add(int(steps), match, rating)

    def close(self) -> None:
        """Release the curve's file, so that other programs and threads can resume or replace the curve."""
        self._file.close()

    def __enter__(self) -> "LearningCurve":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _add(self, steps: int, match: MatchResult, rating: Rating | None) -> None:
        _, opponent = match.agents
        if not rating and has_ladder(match.rules) and opponent in ladder(match.rules):
            # The ladder holds the shipped agents' ratings. The learner, named "" here, is rated relative to them.
            ratings = elo_model.fit({("", opponent): match.opening_scores}, ladder(match.rules))
            rating = ratings[""]
        settings = self.settings | {"rules": str(match.rules), "against": opponent, "part": match.part}
        points = [point for point in self.points if point["steps"] < steps]  # A point at the same step is replaced.
        points.append(point_of(match, rating, steps, self._stopwatch.read()))
        self._file.write(curve_text(settings, points))
        self.settings = settings
        self.points = points

    def _check(self, steps: int, rules: Rules, against: str, part: str) -> None:
        """Refuse a point whose steps go backwards, or whose conditions differ from the curve's settings.

        The conditions are the rules, the opponent (`against`) and the `part` of the opening book that was played. If
        the curve has a setting that is named after a field of the rules, such as `rows`, that must match too.
        """
        whole("steps", steps, 0, 2**62)
        if self.points and steps < self.points[-1]["steps"]:
            latest = self.points[-1]["steps"]
            raise ValueError(f"a curve needs steps that never fall, and this one is already at {latest:,.0f} steps")
        conditions = {"rules": rules, "against": against, "part": part} | dataclasses.asdict(rules)
        for name, value in conditions.items():
            own = self.settings.get(name, str(value))  # If the curve has no such setting, the value is accepted.
            if own.strip().lower() != str(value).lower():
                raise ValueError(
                    f"this curve has {name}={own}, and the point would have {value}. Its points need the same rules, "
                    "opponent and part: pass `rules`, or call add() with a match that fits. If your own setting "
                    f"{name!r} means something else, rename it"
                )

    def _resume(self, steps: int) -> None:
        """Load the stored curve up to `steps`. If that drops any points, first keep a copy of the whole file."""
        stored_settings, points, _ = read_curve(self.path)
        must_match = self.settings.keys() & (stored_settings.keys() - _MAY_CHANGE)
        for name in must_match:
            if stored_settings[name] != self.settings[name]:
                raise FileExistsError(
                    f"{self.path.parent} holds the curve of a run with {name}={stored_settings[name]}, and this one "
                    f"has {self.settings[name]}: choose another folder"
                )
        self.settings = stored_settings | self.settings
        self.points = [point for point in points if point["steps"] <= steps]
        if len(self.points) < len(points):
            copies = (self.path.with_name(f"curve-{number}.json") for number in itertools.count(1))
            unused = next(copy for copy in copies if not copy.exists())
            write_file(unused, CURVE.mark, self.path.read_bytes())
        if self.points:
            last = self.points[-1]
            self._stopwatch = Stopwatch(Elapsed(60 * last["minutes"], 60 * last["wall_minutes"]))

    def __fspath__(self) -> str:
        """The file's path, so that a curve can be passed to `plot_runs`."""
        return str(self.path)

    def _repr_mimebundle_(self, **_: Any) -> dict[str, Any]:
        rules = as_rules(self.settings.get("rules", Rules.paper()))
        return in_a_notebook(self.settings["algo"], self.points, elo_name(rules))
