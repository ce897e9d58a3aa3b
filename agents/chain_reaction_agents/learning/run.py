"""A training run: the budget, checkpoints, logs and Ctrl-C, for every algorithm."""

import contextlib
import dataclasses
import pkgutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

from chain_reaction_env.agents.sources import as_text, source_of
from chain_reaction_env.plumbing.checks import has_extra, require_extra
from chain_reaction_env.plumbing.formats import reading
from chain_reaction_env.plumbing.paths import FilePath
from chain_reaction_env.plumbing.threads import Stopped, check_for_stop, stoppable
from chain_reaction_env.plumbing.wording import setting

from ..arena.ratings.ladder import elo_name
from ..players.learned import Learned
from ..plumbing.clock import Elapsed, Stopwatch, measuring, working_time
from ..plumbing.compiling import stoppable_compilation
from ..plumbing.interrupts import deferred_interrupt
from ..plumbing.tensor_files import AGENT, load_tensors, pack_tensors
from ..reporting.progress import progress_bar
from ..sizing import measures_quickly, yardstick
from .curves.plotting import figure_of, in_a_notebook
from .curves.points import MEASURES, Point, expected_seconds, play_for_point, point_of
from .event_log import Log, event_log
from .old_checkpoints import upgrade_settings, upgrade_status
from .run_folder import CHECKPOINT, RunFolder, warn_if_in_use
from .settings import Settings, make_settings
from .status import Status
from .timetable import Timetable
from .trainer import Trainer
from .transfer import starting_agent

Callback = Callable[[Point], object]


class Run:
    """A training run. It holds the `folder`, `settings`, `status`, `agent_path` and learning `curve`."""

    def __init__(self, folder: FilePath, resume: bool = False, overwrite: bool = False, **chosen_settings: Any) -> None:
        """Open a new run, or with `resume` reopen the run in `folder`.

        The run owns that folder until its `with` block ends. `chosen_settings` holds the settings that the user chose.
        """
        self.folder = Path(folder)
        # `_begin` or `_resume` sets these three.
        self.settings: Settings
        self.status: Status
        self.trainer: Trainer
        with contextlib.ExitStack() as cleanup:
            self._cleanup = cleanup
            self._files = RunFolder(self.folder, resume, overwrite, cleanup)
            self.agent_path = self._files.agent.path
            self.picture_path = self._files.picture.path
            self._checkpoint_path = self._files.checkpoint.path
            self._points_drawn = 0  # how many of the curve's points the saved picture shows
            if resume:
                self._resume(chosen_settings)
            else:
                self._begin(chosen_settings)
            # Nothing above failed, so keep the files locked after this `with` block. `__exit__` cleans up instead.
            self._cleanup = cleanup.pop_all()

    def __enter__(self) -> "Run":
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def __fspath__(self) -> str:
        """The folder's path, so that a run can be passed as an agent, as `init`, or to `plot_runs`."""
        return str(self.folder)

    def __str__(self) -> str:
        return as_text(self.folder)

    def __repr__(self) -> str:
        return f"<Run of {self.settings.algo} on {self.settings.rules} in {self.folder}: {self._describe_progress({})}>"

    def _repr_mimebundle_(self, **_: Any) -> dict[str, Any]:
        return in_a_notebook(self._title(), self.curve, elo_name(self.trainer.rules))

    @property
    def curve(self) -> list[dict[str, float]]:
        """The points of the learning curve.

        Each point has `steps`, `minutes` (summed over all cores) and `wall_minutes` (by the clock). It also has
        `score`, `empty_score` (the score from the empty board) and `elo`, with their intervals.
        """
        return self.status.curve

    @property
    def finished(self) -> bool:
        """Whether the budget is spent. Ctrl-C leaves a run unfinished."""
        share_spent = self.status.spent(self.settings)
        return share_spent == 1

    @property
    def complete(self) -> bool:
        """Whether the run is finished, its curve's last point has been measured, and its final agent is saved."""
        return self.finished and self._has_last_point and self._saved_agent_steps() >= self.status.steps

    @property
    def _has_last_point(self) -> bool:
        return bool(self.curve) and self.curve[-1]["steps"] >= self.status.steps

    def train(self, progress: bool = False, callback: Callback | None = None) -> bool:
        """Train until the budget is spent or `callback` returns False.

        With `progress`, show a progress bar. Return False if Ctrl-C stopped the training, and True otherwise. The run
        is saved in either case.
        """
        self.status.sessions += 1
        self.status.progress = self.status.spent(self.settings)
        self.save()
        with deferred_interrupt() as interrupted, progress_bar(progress) as show, event_log(self.folder) as log:
            # Ctrl-C abandons the current update or measurement, since on a large board each takes many seconds.
            with contextlib.suppress(Stopped), stoppable_compilation():
                # After Ctrl-C, the next `check_for_stop()` inside `loop` raises Stopped.
                loop = stoppable(lambda _: self._training_loop(show, log, callback), interrupted)
                loop(None)  # `stoppable` wraps a function of one argument, so a dummy is passed.
            self.save()
        self._files.check_in_place()
        return not interrupted.is_set()

    def _training_loop(self, show: Callable[[float, str], None], log: Log, callback: Callback | None) -> None:
        """Repeatedly learn, measure a point of the learning curve when one is due, log, and save."""
        status = self.status
        # Both clocks go on from the times in `status`. The training clock pauses inside `with measuring()`.
        total_clock = Stopwatch(Elapsed(status.cpu_seconds, status.seconds), with_measuring=True)
        training_clock = Stopwatch(Elapsed(status.training_cpu_seconds, status.training_seconds))
        with measuring():
            timetable = self._timetable()
        saved_at = working_time()
        if self.finished and not self._has_last_point:  # An earlier session stopped before measuring its last point.
            self._measure(timetable)
        while not self.finished:
            check_for_stop()
            steps, figures = self.trainer.advance(status.progress, timetable.steps_left)
            status.steps += steps
            status.cpu_seconds, status.seconds = total_clock.read()
            status.training_cpu_seconds, status.training_seconds = training_clock.read()
            status.progress = status.spent(self.settings)
            point = None
            if timetable.is_due or self.finished:
                point = self._measure(timetable)
                figures |= {measure: point[measure] for measure in MEASURES}
            log(status.steps, figures)
            show(status.progress, self._describe_progress(figures))
            # The run is also saved before each call of the callback, because the callback may raise an error.
            if working_time() - saved_at >= self.settings.save_every or (point and callback):
                with warn_if_in_use():
                    self.save()
                saved_at = working_time()
            if point and callback and _is_false(callback(dict(point))):
                return

    def _timetable(self) -> Timetable:
        """Make the timetable of the curve's points. Where measuring is slow, the first point may be put off."""
        timetable = Timetable(self.status, self.settings.eval_every)
        rules = self.trainer.rules
        if self.settings.minutes and not self.settings.eval_every and not measures_quickly(rules):
            seconds = expected_seconds(self.trainer.quick_agent(), rules, self.trainer.threads)
            timetable.allow_for(seconds, budget=60 * self.settings.minutes)
        return timetable

    def save(self) -> None:
        """Write the agent, the checkpoint and the picture.

        If this run overwrites an earlier run, nothing is written until this run has made some steps.
        """
        if self._files.holds_earlier_run and not self.status.steps:
            return
        agent = self.trainer.agent()
        assert isinstance(agent, Learned)
        about = {"settings": self.settings.stored(), "status": dataclasses.asdict(self.status)}
        tensors, state = self.trainer.snapshot()
        self._files.save(agent.to_bytes(about), pack_tensors(CHECKPOINT, tensors, about | {"trainer": state}))
        if has_extra("plot") and len(self.curve) > self._points_drawn:
            with measuring(), warn_if_in_use():
                figure = figure_of(self._title(), self.curve, elo_name(self.trainer.rules))
                self._files.picture.write(figure.as_file("png"))
                self._points_drawn = len(self.curve)

    def _new_trainer(self) -> Trainer:
        if self.settings.algo != "value":  # Every algorithm except "value" needs PyTorch.
            require_extra("train")
        trainer_class = pkgutil.resolve_name(f"{__package__}.{self.settings.trainer}")
        return trainer_class(self.settings, self.status.sessions, self._cleanup)

    def _begin(self, chosen_settings: dict[str, Any]) -> None:
        self.settings = make_settings(**chosen_settings)
        self.status = Status()
        initial_agent = None
        if self.settings.init:
            initial_agent, self.settings = starting_agent(self.settings, chosen_settings)
        self.trainer = self._new_trainer()
        if initial_agent:
            self.trainer.start_from(initial_agent)

    def _resume(self, chosen_settings: dict[str, Any]) -> None:
        with reading(self._checkpoint_path):
            tensors, about = load_tensors(self._checkpoint_path, CHECKPOINT)
            stored = make_settings(**upgrade_settings(about["settings"], about["version"]))
            self.status = Status(**upgrade_status(about["status"]))
        self._points_drawn = len(self.curve) if self.picture_path.exists() else 0
        self.settings = stored.for_resuming(chosen_settings)
        teacher = getattr(self.settings, "teacher", None)
        # The setting `teacher` may name Python code, which would run when the teacher is loaded. A checkpoint may
        # come from anyone, so the user must confirm such a teacher by giving the setting again.
        if teacher and "teacher" not in chosen_settings and source_of(teacher).is_python:
            option = setting("teacher", teacher)
            raise ValueError(f"a checkpoint cannot ask for code to be run: if you trust it, add {option}")
        self.trainer = self._new_trainer()
        with reading(self._checkpoint_path):
            self.trainer.restore(tensors, about["trainer"])

    def _saved_agent_steps(self) -> int:
        """The number of steps that the saved agent was trained for, or -1 if its file cannot be read."""
        try:
            _, about = load_tensors(self.agent_path, AGENT)
            return int(about["training"]["status"]["steps"])
        except (OSError, ValueError, LookupError, TypeError):
            return -1

    def _measure(self, timetable: Timetable) -> Point:
        """Add a point to the learning curve."""
        status = self.status
        started = working_time()
        training_time = Elapsed(status.training_cpu_seconds, status.training_seconds)
        with measuring():
            agent = self.trainer.quick_agent()
            match, rating = play_for_point(agent, self.trainer.rules, games=None, threads=self.trainer.threads)
        status.curve.append(point_of(match, rating, status.steps, training_time))
        timetable.note_point(working_time() - started)
        return status.curve[-1]

    def _title(self) -> str:
        return f"{self.settings.algo} on {self.settings.rules}, scored against {yardstick(self.trainer.rules)}"

    def _describe_progress(self, figures: dict[str, float]) -> str:
        parts = [f"{self.status.steps:,} steps"]
        if "opponent_depth" in figures:
            depth = figures["opponent_depth"]
            parts.append(f"facing depth {depth:.0f}" if depth else "facing random")
        if self.curve:
            point = self.curve[-1]
            if "elo" in point:
                parts.append(f"{elo_name(self.trainer.rules)} {point['elo']:+.0f}")
            parts.append(f"scores {point['score']:.0%} against {yardstick(self.trainer.rules)}")
        return ", ".join(parts)


def _is_false(answer: Any) -> bool:
    """Whether `answer` is Python's False, or a scalar False of NumPy, PyTorch or JAX. None and 0 do not count."""
    if getattr(answer, "shape", None) == ():
        answer = answer.item()
    return answer is False
