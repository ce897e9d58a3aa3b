"""Clocks that pause while Numba compiles, while an agent's strength is measured, or while a thread awaits a core."""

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
    """A clock, in seconds, that leaves out the time that a thread spends waiting for a free core.

    The thread is the calling thread or, if `process` is a process id, that process's main thread. Only Linux reports
    the waiting time. On other systems this is an ordinary clock.
    """
    if not _HAS_SCHEDSTAT:
        return time.perf_counter()
    with open(f"/proc/{process}/schedstat", "rb", buffering=0) as file:  # noqa: PTH123 - it is read at every move
        while True:  # try again if the thread had to wait for a core between the two readings
            before = _nanoseconds_waited(file)
            now = time.perf_counter()
            after = _nanoseconds_waited(file)
            if before == after:
                return now - after / 1e9


def _nanoseconds_waited(schedstat: BinaryIO) -> int:
    """The nanoseconds spent waiting for a core so far, which are the second field of the file."""
    return int(os.pread(schedstat.fileno(), 64, 0).split()[1])


class _Clock:
    """A clock that follows `now`, but leaves out the time during which any caller has paused it."""

    def __init__(self, now: Callable[[], float]) -> None:
        self._now = now
        self._lock = threading.Lock()
        self._pauses = 0  # how many callers have paused the clock and not yet resumed it
        self._paused_at = 0.0
        self._seconds_paused = 0.0

    def __call__(self) -> float:
        with self._lock:
            now = self._paused_at if self._pauses else self._now()
            return now - self._seconds_paused

    def pause(self) -> None:
        with self._lock:
            if not self._pauses:
                self._paused_at = self._now()
            self._pauses += 1

    def resume(self) -> None:
        with self._lock:
            if self._pauses == 1:
                self._seconds_paused += self._now() - self._paused_at
            self._pauses = max(0, self._pauses - 1)


# Elapsed time, leaving out compilation. Time budgets use it, so that a first run does as much work as a later run.
working_time = _Clock(time.monotonic)
# The processor time of all this process's threads, leaving out compilation. Other programs do not change it.
processor_time = _Clock(time.process_time)
# These two run like the clocks above, but also pause while an agent's strength is measured (see `measuring`).
_training_processor_time = _Clock(processor_time)
_training_time = _Clock(working_time)


class _PauseWhileCompiling(event.Listener):
    """Pauses the clocks while Numba compiles code, or loads compiled code, on any thread."""

    def on_start(self, _: Any) -> None:
        working_time.pause()
        processor_time.pause()

    def on_end(self, _: Any) -> None:
        working_time.resume()
        processor_time.resume()


event.register("numba:compiler_lock", _PauseWhileCompiling())


@contextlib.contextmanager
def measuring() -> Iterator[None]:
    """A context for measuring an agent's strength. The time spent in it does not count as training.

    It pauses the training clocks of every run in this process, since runs with several seeds may learn side by side.
    """
    _finish_queued_work()
    _training_time.pause()
    _training_processor_time.pause()
    try:
        yield
    finally:
        _training_time.resume()
        _training_processor_time.resume()


def _finish_queued_work() -> None:
    """Wait for the work that JAX, or PyTorch on a GPU, has queued, so that it is counted as training."""
    jax = sys.modules.get("jax")
    # Only the main thread waits. Another thread might itself be part of JAX's work, as a callback, and wait for ever.
    if jax and threading.current_thread() is threading.main_thread():
        jax.block_until_ready(jax.live_arrays())
    torch = sys.modules.get("torch")
    if torch and torch.cuda.is_initialized():
        torch.cuda.synchronize()


class Elapsed(NamedTuple):
    processor: float = 0  # seconds of processor time
    wall: float = 0  # seconds on the wall clock


class Stopwatch:
    """Measures the training time since the stopwatch was made, plus any earlier time that is given as `elapsed`.

    Time spent in the `measuring` context is left out, unless `with_measuring` is set.
    """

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
