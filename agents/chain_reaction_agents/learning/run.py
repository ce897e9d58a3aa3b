"""A training run and its folder: the budget, checkpoints, logs and Ctrl-C, for every algorithm."""

import contextlib
import dataclasses
import pkgutil
import signal
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from chain_reaction_env.checks import require_extra
from chain_reaction_env.files import FilePath, Format, check_writable, reading

from .. import plots
from ..players.learned import Learned
from ..progress import progress_bar
from ..tensor_files import load_tensors, save_tensors
from .settings import Settings
from .trainer import Trainer

CHECKPOINT = Format("checkpoint", version=1, max_megabytes=8192)
CHECKPOINT_FILE, AGENT_FILE, CURVE_FILE = "checkpoint.safetensors", "agent.safetensors", "curve.png"
_CHECKPOINT_SECONDS = 20
_CURVE_POINTS = 20
_TRAINERS = {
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
    progress: float = 0  # along the schedule, from 0 to 1. It never goes back, whatever the budget
    sessions: int = 0
    curve: list[dict[str, float]] = field(default_factory=list)

    def remaining(self, settings: Settings, since: "Status") -> float:
        """The share that is still unspent of the budget that was left at `since`."""
        budgets = (settings.minutes and settings.minutes * 60, "seconds"), (settings.steps, "steps")
        return min(
            max(0, total - getattr(self, spent)) / max(1e-9, total - getattr(since, spent))
            for total, spent in budgets
            if total
        )


class Run:
    """Opens a new run, or with `resume` the one in `folder`. `given` are fields of `Settings`."""

    def __init__(self, folder: FilePath, resume: bool = False, **given: Any) -> None:
        require_extra("train")
        self.folder = Path(folder)
        self.agent_path, checkpoint = self.folder / AGENT_FILE, self.folder / CHECKPOINT_FILE
        if not resume and (checkpoint.exists() or self.agent_path.exists()):
            raise FileExistsError(f"{folder} already holds a run: continue it with --resume, or choose another --out")
        if resume and not checkpoint.exists():
            raise FileNotFoundError(f"{folder} holds no run to resume: check --out, or start one without --resume")
        if resume:
            with reading(checkpoint):
                tensors, about = load_tensors(checkpoint, CHECKPOINT)
                stored, self.status = Settings(**about["settings"]), Status(**about["status"])
            self.settings = stored.resumed_with(given)
            if not self.status.remaining(self.settings, Status()):
                spent = f"{self.status.seconds / 60:.1f} minutes and {self.status.steps:,} steps"
                raise ValueError(
                    f"this run has spent its budget, with {spent}: give a larger total --minutes or --steps"
                )
        else:
            self.settings, self.status = Settings(**given), Status()
            if self.settings.algo == "value" and given.keys() & {"channels", "blocks"}:
                raise ValueError("--channels and --blocks size a neural network, and --algo value has none")
        check_writable(checkpoint, overwrite=True)
        trainer = pkgutil.resolve_name(f"{__package__}.{_TRAINERS[self.settings.algo]}")
        self.trainer: Trainer = trainer(self.settings, self.status.sessions)
        if resume:
            with reading(checkpoint):
                self.trainer.restore(tensors, about["trainer"])

    def train(self, progress: bool = False) -> bool:
        """Spend the budget. Return False if Ctrl-C came first; a checkpoint is saved either way."""
        from .monitor import Log

        status, start = self.status, dataclasses.replace(self.status)
        status.sessions += 1
        began, began_cpu = time.monotonic(), time.process_time()
        self.save()
        saved = measured = began
        remaining = last_point = status.remaining(self.settings, start)
        with (
            _deferred_interrupt() as interrupted,
            progress_bar(progress) as show,
            contextlib.closing(Log(self.folder)) as log,
        ):
            while remaining and not interrupted.is_set():
                steps, figures = self.trainer.advance(status.progress)
                now = time.monotonic()
                status.steps += steps
                status.seconds = start.seconds + now - began
                status.cpu_seconds = start.cpu_seconds + time.process_time() - began_cpu
                remaining = status.remaining(self.settings, start)
                status.progress = 1 - (1 - start.progress) * remaining
                # Measuring takes at most a twentieth of the time.
                if not remaining or (last_point - remaining >= 1 / _CURVE_POINTS and now >= measured):
                    figures["score"], last_point = self._measure(), remaining
                    measured = now + 20 * (time.monotonic() - now)
                log.write(status.steps, figures)
                show(1 - remaining, self._describe(figures))
                if now - saved >= _CHECKPOINT_SECONDS:
                    self.save()
                    saved = now
            self.save()
        return not remaining

    def save(self) -> None:
        tensors, state = self.trainer.snapshot()
        about = {"settings": dataclasses.asdict(self.settings), "status": dataclasses.asdict(self.status)}
        save_tensors(self.folder / CHECKPOINT_FILE, CHECKPOINT, tensors, about | {"trainer": state}, overwrite=True)
        agent = self.trainer.agent()
        assert isinstance(agent, Learned)
        agent.save(self.agent_path, overwrite=True, training=about)

    def _measure(self) -> float:
        """Add a point to the learning curve."""
        from .monitor import practice_match

        match = practice_match(self.trainer.agent(), self.trainer.rules, self.trainer.threads)
        low, high = match.interval
        point = {"minutes": self.status.seconds / 60, "steps": self.status.steps, "score": match.score}
        self.status.curve.append(point | {"low": low, "high": high})
        title = f"{self.settings.algo} against {match.agents[1]} on {match.rules}"
        plots.learning_curve(self.status.curve, title, self.folder / CURVE_FILE)
        return match.score

    def _describe(self, figures: dict[str, float]) -> str:
        parts = [f"{self.status.steps:,} steps"]
        if "opponent_depth" in figures:
            parts.append(
                f"facing depth {figures['opponent_depth']:.0f}" if figures["opponent_depth"] else "facing random"
            )
        if self.status.curve:
            parts.append(f"scores {self.status.curve[-1]['score']:.0%} against the yardstick")
        return ", ".join(parts)


@contextlib.contextmanager
def _deferred_interrupt() -> Iterator[threading.Event]:
    """The first Ctrl-C only sets the event, so that an update is never saved half made. The second acts."""
    pressed = threading.Event()
    if threading.current_thread() is not threading.main_thread():
        yield pressed
        return

    def note(*_: object) -> None:
        pressed.set()
        signal.signal(signal.SIGINT, signal.default_int_handler)

    previous = signal.signal(signal.SIGINT, note)
    try:
        yield pressed
    finally:
        signal.signal(signal.SIGINT, previous)
