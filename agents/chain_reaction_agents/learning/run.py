"""A training run and its folder: the budget, checkpoints, logs and Ctrl-C, for every algorithm."""

import contextlib
import dataclasses
import pkgutil
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from chain_reaction_env import Rules
from chain_reaction_env.agents.sources import as_text, source_of
from chain_reaction_env.plumbing.checks import has_extra, require_extra, whole, within
from chain_reaction_env.plumbing.claims import claim
from chain_reaction_env.plumbing.clock import working_time
from chain_reaction_env.plumbing.files import held_back, in_use
from chain_reaction_env.plumbing.formats import Format, reading
from chain_reaction_env.plumbing.paths import FilePath
from chain_reaction_env.plumbing.threads import Stopped, heartbeat, stoppable

from ..arena.studies.placement import quick_rating
from ..players.learned import Learned
from ..plumbing.interrupts import deferred_interrupt
from ..plumbing.tensor_files import AGENT, load_tensors, save_tensors
from ..reporting import plots
from ..reporting.progress import progress_bar
from ..sizing import yardstick
from .bands import MEASURES, band_of
from .learning_curve import Point, checked_points, point_of
from .monitor import Log, event_log, practice_match
from .settings import Settings, make_settings
from .trainer import Trainer
from .transfer import starting_agent

CHECKPOINT = Format("checkpoint", version=4, max_megabytes=8192)
CHECKPOINT_FILE, AGENT_FILE, CURVE_FILE = "checkpoint.safetensors", "agent.safetensors", "curve.png"
_CURVE_POINTS, _NEVER = 20, 2**62
Callback = Callable[[Point], object]
_TRAINERS = {
    "alphazero": "selfplay:SelfPlayTrainer",
    "klent": "selfplay:SelfPlayTrainer",
    "ladder": "ppo:LadderTrainer",
    "ppo": "ppo:PoolTrainer",
    "policy": "policy:PolicyTrainer",
    "value": "value:ValueTrainer",
}


@dataclass
class Status:
    steps: int = 0
    seconds: float = 0
    cpu_seconds: float = 0
    progress: float = 0  # the share of the budget that is spent, which sets the learning rate
    sessions: int = 0
    curve: list[dict[str, float]] = field(default_factory=list)

    def __post_init__(self) -> None:
        for name in ("steps", "sessions"):
            whole(name, getattr(self, name), 0, 2**62)
        for name in ("seconds", "cpu_seconds", "progress"):
            within(name, getattr(self, name), 0, 1e15)
        self.curve = checked_points(self.curve)

    def spent(self, settings: Settings) -> float:
        """The share of the budget, from 0 to 1. A larger budget lowers it, and so raises the rate again."""
        by_time = self.seconds / 60 / settings.minutes if settings.minutes else 0
        return min(1, max(by_time, self.steps / settings.steps if settings.steps else 0))


class Run:
    """A training run: its `folder`, `settings` and `status`, the `agent_path` and the learning `curve`."""

    def __init__(
        self, folder: FilePath, resume: bool = False, cleanup: contextlib.ExitStack | None = None, **given: Any
    ) -> None:
        """Open a new run, or with `resume` the one in `folder`. `cleanup` receives what must be undone after it."""
        self._cleanup = cleanup or contextlib.ExitStack()
        self.folder = Path(folder)
        self.agent_path, self._checkpoint = self.folder / AGENT_FILE, self.folder / CHECKPOINT_FILE
        if resume:
            self._resume(given)
            return
        if self._checkpoint.exists() or self.agent_path.exists():
            raise FileExistsError(f"{folder} already holds a run: continue it with --resume, or choose another --out")
        self.settings, self.status = make_settings(**given), Status()
        first = starting_agent(self.settings, given) if self.settings.init else None
        self.trainer = self._new_trainer()
        if first:
            self.trainer.start_from(first)

    def __fspath__(self) -> str:
        """So that a run can be given wherever its folder can: as an agent, as `init`, or to plot."""
        return str(self.folder)

    def __str__(self) -> str:
        return as_text(self.folder)

    def __repr__(self) -> str:
        return f"<Run of {self.settings.algo} on {self.settings.rules} in {self.folder}: {self._describe({})}>"

    @property
    def curve(self) -> list[dict[str, float]]:
        """Each point has minutes, steps, and score, empty_score and elo, each with the ends of its interval."""
        return self.status.curve

    @property
    def finished(self) -> bool:
        """Whether the budget is spent. Ctrl-C leaves a run unfinished."""
        return self.status.spent(self.settings) == 1

    @property
    def complete(self) -> bool:
        """Finished, and no kill came before the agent was saved."""
        return self.finished and self._agent_steps() >= self.status.steps

    def train(self, progress: bool = False, callback: Callback | None = None) -> bool:
        """Spend the budget, or stop when `callback` says so. Return False if Ctrl-C came first. It saves either way."""
        self.status.sessions += 1
        self.status.progress = self.status.spent(self.settings)
        self.save()
        with deferred_interrupt() as interrupted, progress_bar(progress) as show, event_log(self.folder) as log:
            # Ctrl-C abandons an update or a point of the curve, which on a large board take many seconds.
            with contextlib.suppress(Stopped):
                stoppable(lambda _: self._spend(show, log, callback), interrupted)(None)
            self.save()
        for path in self._checkpoint, self.agent_path:
            if held_back(path).exists():  # or an old agent would be taken for the result
                raise PermissionError(f"the run is saved, but {in_use(path)}")
        return self.finished or not interrupted.is_set()

    def _spend(self, show: Callable[[float, str], None], log: Log, callback: Callback | None) -> None:
        status, start = self.status, dataclasses.replace(self.status)
        began, began_cpu = working_time(), time.process_time()
        saved = next_match = began
        last_point, every = status.progress, self.settings.eval_every
        while not self.finished:
            heartbeat()
            due = (status.steps // every + 1) * every if every else _NEVER
            steps, figures = self.trainer.advance(status.progress, due - status.steps)
            now = working_time()
            status.steps += steps
            status.seconds = start.seconds + now - began
            status.cpu_seconds = start.cpu_seconds + time.process_time() - began_cpu
            status.progress = status.spent(self.settings)
            # Unless they are at fixed steps, points come closer at first, where a learner changes most.
            far_enough = not every and status.progress >= min(last_point + 1 / _CURVE_POINTS, 2 * last_point)
            measuring = status.steps >= due or self.finished or (far_enough and now >= next_match)
            if measuring:
                point, last_point = self._measure(), status.progress
                figures |= {measure: point[measure] for measure in MEASURES}
                next_match = now + 20 * (working_time() - now)  # so it takes at most a twentieth of the time
            log(status.steps, figures)
            show(status.progress, self._describe(figures))
            if now - saved >= self.settings.save_every or (measuring and callback):  # which may raise
                with _unless_in_use():
                    self.save()
                saved = now
            if measuring and callback and callback(dict(point)) in (False,):
                return

    def save(self) -> None:
        """The agent goes first, so that a kill never leaves it behind a checkpoint; but never before there is one."""
        for write in (self._save_agent, self._save_checkpoint)[:: 1 if self._checkpoint.exists() else -1]:
            write()

    def _about(self) -> dict[str, Any]:
        return {"settings": self.settings.stored(), "status": dataclasses.asdict(self.status)}

    def _save_checkpoint(self) -> None:
        tensors, state = self.trainer.snapshot()
        save_tensors(self._checkpoint, CHECKPOINT, tensors, self._about() | {"trainer": state}, overwrite=True)

    def _save_agent(self) -> None:
        agent = self.trainer.agent()
        assert isinstance(agent, Learned)
        agent.save(self.agent_path, overwrite=True, training=self._about())

    def _new_trainer(self) -> Trainer:
        if self.settings.algo != "value":
            require_extra("train")
        trainer = pkgutil.resolve_name(f"{__package__}.{_TRAINERS[self.settings.algo]}")
        return trainer(self.settings, self.status.sessions, self._cleanup)

    def _resume(self, given: dict[str, Any]) -> None:
        with reading(self._checkpoint):
            tensors, about = load_tensors(self._checkpoint, CHECKPOINT)
            stored, self.status = make_settings(**_migrated(about)), Status(**about["status"])
        self.settings = stored.resumed_with(given)
        teacher = getattr(self.settings, "teacher", None)
        if teacher and "teacher" not in given and source_of(teacher).is_python:
            raise ValueError(f"a checkpoint cannot ask for code to be run: if you trust it, add --teacher {teacher}")
        self.trainer = self._new_trainer()
        with reading(self._checkpoint):
            self.trainer.restore(tensors, about["trainer"])

    def _agent_steps(self) -> int:
        try:
            return int(load_tensors(self.agent_path, AGENT)[1]["training"]["status"]["steps"])
        except (OSError, ValueError, LookupError, TypeError):
            return -1

    def _measure(self) -> Point:
        """Add a point to the learning curve."""
        agent, rules, threads = self.trainer.quick_agent(), self.trainer.rules, self.trainer.threads
        match, rating = practice_match(agent, rules, threads), quick_rating(agent, rules, threads=threads)
        self.status.curve.append(point_of(match, rating, self.status.steps, self.status.seconds))
        if has_extra("plot"):
            title = f"{self.settings.algo} on {rules}, scored against {match.agents[1]}"
            lines = {measure: band_of("", [self.status.curve], "minutes", measure) for measure in MEASURES}
            with _unless_in_use():
                plots.curves(lines, title, "Minutes of training", self.folder / CURVE_FILE, overwrite=True)
        return self.status.curve[-1]

    def _describe(self, figures: dict[str, float]) -> str:
        parts = [f"{self.status.steps:,} steps"]
        if "opponent_depth" in figures:
            parts.append(
                f"facing depth {figures['opponent_depth']:.0f}" if figures["opponent_depth"] else "facing random"
            )
        for point in self.status.curve[-1:]:
            parts += [f"Elo {point['elo']:+.0f}"] if "elo" in point else []
            parts.append(f"scores {point['score']:.0%} against {yardstick(self.trainer.rules)}")
        return ", ".join(parts)


def train(
    algo: str | None = None,
    out: FilePath = "runs/train",
    *,
    resume: bool = False,
    progress: bool = False,
    callback: Callback | None = None,
    **settings: Any,
) -> Run:
    """Train by "value" (the default), "alphazero", "klent", "ppo", "policy" or "ladder", in the folder `out`.

    `settings` are the flags of `chain-reaction selfplay`, such as `minutes`, `seed` and `learning_rate`. With
    `resume` the run in `out` goes on, or is only opened if it is finished. Ctrl-C saves it before it ends the program.
    `callback` is given each new point of the curve. If it returns False, the run stops there, and is saved.
    """
    if callback is not None and not callable(callback):
        raise ValueError(f"callback must be a function of a curve's point, such as print, not {callback!r:.80}")
    with opened_run(out, resume, settings | ({"algo": algo} if algo else {})) as run:
        if not run.complete and not run.train(progress, callback):
            raise KeyboardInterrupt
    return run


@contextlib.contextmanager
def opened_run(out: FilePath, resume: bool, settings: dict[str, Any]) -> Iterator[Run]:
    """Be the only writer of a run's folder."""
    checkpoint = Path(out, CHECKPOINT_FILE)
    if resume and not checkpoint.exists():
        raise FileNotFoundError(f"{out} holds no run to resume: check --out, or start one without --resume")
    with claim(checkpoint, overwrite=True), contextlib.ExitStack() as cleanup:
        if resume and held_back(checkpoint).exists():  # or the older checkpoint would be trained over it
            try:
                held_back(checkpoint).replace(checkpoint)
            except PermissionError:
                raise PermissionError(in_use(checkpoint)) from None
        for partial in Path(out).glob(".*.partial"):  # a killed run's
            if partial.name.startswith((f".{CHECKPOINT_FILE}", f".{AGENT_FILE}", f".{CURVE_FILE}")):
                partial.unlink()
        yield Run(out, resume, cleanup, **settings)


@contextlib.contextmanager
def _unless_in_use() -> Iterator[None]:
    """On Windows a virus scanner can hold any file. What the run will write again later must not end it."""
    try:
        yield
    except PermissionError as error:
        warnings.warn(f"the run goes on, but could not write: {error}", stacklevel=3)


def _migrated(about: dict[str, Any]) -> dict[str, Any]:
    """A checkpoint's settings. Version 1 stored the same few for every algorithm, and had the rest built in."""
    settings = dict(about["settings"])
    if about["version"] < 4 and settings.get("observation") == "features":  # these runs played every game out
        settings["decided"] = 1
    if about["version"] < 4 and settings["algo"] == "ladder":
        settings["self_play"] = 0
    if about["version"] > 1:
        return settings
    unused = ["teacher"] * (settings["algo"] != "policy")
    if settings["algo"] == "value":
        rules = Rules.parse(settings["rules"])
        # That release's own threshold, which stays whatever `sizing` says now
        rate, trace = (3.0, 0.7) if rules.variant == "paper" and rules.cells <= 25 else (0.4, 0.4)
        settings |= {"units": 0, "learning_rate": rate, "trace": trace, "exploration": 0.1}
        unused += ["channels", "blocks"]
    return {name: value for name, value in settings.items() if name not in unused}
