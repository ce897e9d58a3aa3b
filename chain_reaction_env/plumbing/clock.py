"""Two clocks that stand still: one while Numba compiles, and one while a thread waits for a core."""

import os
import threading
import time
from pathlib import Path
from typing import Any, BinaryIO

from numba.core import event

_THIS_THREAD = "thread-self"
_HAS_SCHEDSTAT = Path("/proc", _THIS_THREAD, "schedstat").exists()


def own_time(process: int | str = _THIS_THREAD) -> float:
    """Seconds that stand still while a thread waits for a free core. Only Linux tells how long that is."""
    if not _HAS_SCHEDSTAT:
        return time.perf_counter()
    with open(f"/proc/{process}/schedstat", "rb", buffering=0) as file:  # noqa: PTH123 - it is read at every move
        while True:  # until no wait has come between the two readings
            before, now, after = _waited(file), time.perf_counter(), _waited(file)
            if before == after:
                return now - after / 1e9


def _waited(schedstat: BinaryIO) -> int:
    return int(os.pread(schedstat.fileno(), 64, 0).split()[1])


class _Compiling(event.Listener):
    def __init__(self) -> None:
        self._lock, self._threads, self._since, self._seconds = threading.Lock(), 0, 0.0, 0.0

    def on_start(self, _: Any) -> None:
        with self._lock:
            self._since, self._threads = self._since if self._threads else time.monotonic(), self._threads + 1

    def on_end(self, _: Any) -> None:
        with self._lock:
            if self._threads == 1:
                self._seconds += time.monotonic() - self._since
            self._threads = max(0, self._threads - 1)

    def now(self) -> float:
        with self._lock:
            return (self._since if self._threads else time.monotonic()) - self._seconds


_compiling = _Compiling()
event.register("numba:compile", _compiling)
working_time = _compiling.now  # for budgets of time, so that a first run does as much as a later one
