"""Clocks that stand still while Numba compiles, while a curve is measured, or while a thread waits for a core."""

import contextlib
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from numba.core import event

_THIS_THREAD = "thread-self"
_HAS_SCHEDSTAT = Path("/proc", _THIS_THREAD, "schedstat").exists()


def own_time(process: int | str = _THIS_THREAD) -> float:
    """Seconds that stand still while a thread waits for a free core. Only Linux tells how long that is."""
    if not _HAS_SCHEDSTAT:
        return time.perf_counter()
    with open(f"/proc/{process}/schedstat", "rb", buffering=0) as file:  # noqa: PTH123 - it is read at every move
        while True:  # until no wait has come between the two readings
            before = _waited(file)
            now = time.perf_counter()
            after = _waited(file)
            if before == after:
                return now - after / 1e9


def _waited(schedstat: BinaryIO) -> int:
    return int(os.pread(schedstat.fileno(), 64, 0).split()[1])


class _Clock:
    """The clock `now`, but for the time in which anyone has paused it."""

    def __init__(self, now: Callable[[], float]) -> None:
        self._now = now
        self._lock = threading.Lock()
        self._pauses = 0
        self._paused_at = 0.0
        self._seconds_paused = 0.0

    def __call__(self) -> float:
        with self._lock:
            return (self._paused_at if self._pauses else self._now()) - self._seconds_paused

    def pause(self) -> None:
        with self._lock:
            if not self._pauses:
                self._paused_at = self._now()
            self._pauses += 1

    def go_on(self) -> None:
        with self._lock:
            if self._pauses == 1:
                self._seconds_paused += self._now() - self._paused_at
            self._pauses = max(0, self._pauses - 1)


# For budgets of time, so that a first run does as much as a later one
working_time = _Clock(time.monotonic)
# Of all this process's threads. Other programs on the machine do not change it.
processor_time = _Clock(time.process_time)
# The same two, without any learning curve's measuring
_training_processor_time = _Clock(lambda: processor_time())
_training_time = _Clock(lambda: working_time())


class _Compiling(event.Listener):
    """Any thread compiles, or loads what was compiled."""

    def on_start(self, _: Any) -> None:
        working_time.pause()
        processor_time.pause()

    def on_end(self, _: Any) -> None:
        working_time.go_on()
        processor_time.go_on()


event.register("numba:compiler_lock", _Compiling())


@contextlib.contextmanager
def measuring() -> Iterator[None]:
    """This time is no training, for any run of this process: several seeds may learn side by side."""
    _finish_queued_work()
    _training_time.pause()
    _training_processor_time.pause()
    try:
        yield
    finally:
        _training_time.go_on()
        _training_processor_time.go_on()


def _finish_queued_work() -> None:
    """JAX, and PyTorch on a GPU, return before their work is done. That work is training."""
    jax = sys.modules.get("jax")
    # Another thread may be in a callback of the very work that it would wait for.
    if jax and threading.current_thread() is threading.main_thread():
        jax.block_until_ready(jax.live_arrays())
    torch = sys.modules.get("torch")
    if torch and torch.cuda.is_initialized():
        torch.cuda.synchronize()


class Elapsed(NamedTuple):
    processor: float = 0  # seconds
    wall: float = 0


class Stopwatch:
    """The time of training since it was made, on top of what had `elapsed` by then."""

    def __init__(self, elapsed: Elapsed | None = None, with_measuring: bool = False) -> None:
        self._with_measuring = with_measuring
        self._before = elapsed or Elapsed()
        self._started = self._now()

    def read(self) -> Elapsed:
        now = self._now()
        processor = now.processor - self._started.processor
        wall = now.wall - self._started.wall
        return Elapsed(self._before.processor + processor, self._before.wall + wall)

    def _now(self) -> Elapsed:
        if self._with_measuring:
            return Elapsed(processor_time(), working_time())
        return Elapsed(_training_processor_time(), _training_time())
