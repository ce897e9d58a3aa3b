"""Clocks that stand still while Numba compiles, or while a thread waits for a core."""

import contextlib
import os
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


class _Compiling(event.Listener):
    """Adds up the time in which any thread compiles, or loads what was compiled, by the clock `now`."""

    def __init__(self, now: Callable[[], float]) -> None:
        self._now = now
        self._lock = threading.Lock()
        self._depth = 0
        self._since = self._seconds = 0.0
        event.register("numba:compiler_lock", self)

    def on_start(self, _: Any) -> None:
        with self._lock:
            if not self._depth:
                self._since = self._now()
            self._depth += 1

    def on_end(self, _: Any) -> None:
        with self._lock:
            if self._depth == 1:
                self._seconds += self._now() - self._since
            self._depth = max(0, self._depth - 1)

    def time_without(self) -> float:
        with self._lock:
            return (self._since if self._depth else self._now()) - self._seconds


# For budgets of time, so that a first run does as much as a later one
working_time = _Compiling(time.monotonic).time_without
# Of all this process's threads. Other programs on the machine do not change it.
processor_time = _Compiling(time.process_time).time_without


class Elapsed(NamedTuple):
    processor: float = 0  # seconds
    wall: float = 0


class Stopwatch:
    """It runs from the start."""

    def __init__(self, elapsed: Elapsed | None = None) -> None:
        self._elapsed = elapsed or Elapsed()
        self._started: Elapsed | None = None
        self.start()

    def read(self) -> Elapsed:
        if not self._started:
            return self._elapsed
        processor = processor_time() - self._started.processor
        wall = working_time() - self._started.wall
        return Elapsed(self._elapsed.processor + processor, self._elapsed.wall + wall)

    def start(self) -> None:
        self._started = self._started or Elapsed(processor_time(), working_time())

    def stop(self) -> None:
        self._elapsed = self.read()
        self._started = None

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        self.stop()
        try:
            yield
        finally:
            self.start()
