"""The clock of time budgets. It stands still while Numba compiles, so a first run does as much as a later one."""

import threading
import time
from typing import Any

from numba.core import event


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
working_time = _compiling.now  # like `time.monotonic`
