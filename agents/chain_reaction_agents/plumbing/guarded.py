"""A child process that is held to limits of time and memory, and that cannot outlive this one."""

import contextlib
import os
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import psutil

# A second, tiny process ends the child, and all that it has started, as soon as its own input is closed. The
# system closes that even if we are killed, and the child need not be able to listen.
_GUARD = """
import os, signal, sys
signal.signal(signal.SIGINT, signal.SIG_IGN), signal.signal(signal.SIGTERM, signal.SIG_IGN)
sys.stdin.read(1)
os.killpg({pid}, signal.SIGKILL) if os.name == "posix" else os.system("taskkill /F /T /PID {pid}")
"""
_POLL_SECONDS = 0.02
_LOG_BYTES = 10 * 2**20  # a longer log is emptied, or a loop that prints would fill the disk
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


class Ended(Exception):
    """The child is gone. The argument says why: "time", "memory", "exit", or "closed" if we ended it."""


class Guarded:
    """Runs `python -m module`, which answers each pickle on its input with one on its output."""

    def __init__(self, module: str, log: Path, megabytes: float, clock: Callable[[int], float]) -> None:
        """`clock(pid)` is the time by which its answers are due."""
        self._log, self._bytes, self._clock = log, megabytes * 2**20, clock
        self._due: float | None = None
        self._why, self._ending = "", threading.Lock()
        path = {"PYTHONPATH": os.pathsep.join(filter(None, sys.path)), "PYTHONIOENCODING": "utf-8"}
        pipe, nowhere = subprocess.PIPE, subprocess.DEVNULL
        log.parent.mkdir(parents=True, exist_ok=True)
        with log.open("ab") as file:
            self._child: Any = subprocess.Popen(
                [sys.executable, "-P", "-u", "-m", module],
                stdin=pipe, stdout=pipe, stderr=file, env=_ONE_THREAD | os.environ | path, start_new_session=True,
            )  # fmt: skip
        self._guard: Any = subprocess.Popen(
            [sys.executable, "-I", "-S", "-c", _GUARD.format(pid=self._child.pid)],
            stdin=pipe, stdout=nowhere, stderr=nowhere, start_new_session=True,
        )  # fmt: skip
        threading.Thread(target=self._watch, daemon=True).start()

    @property
    def status(self) -> int | None:
        return self._child.returncode

    def call(self, request: object, seconds: float) -> Any:
        try:
            self._due = self._clock(self._child.pid) + seconds
            self._child.stdin.write(pickle.dumps(request))
            self._child.stdin.flush()
            return pickle.load(self._child.stdout)
        except (OSError, EOFError, ValueError, pickle.UnpicklingError):
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._child.wait(1)  # for its own status
            self.end("exit")
            raise Ended(self._why) from None
        finally:
            self._due = None

    def end(self, why: str = "closed") -> None:
        with self._ending:
            self._why = self._why or why
            if not self._guard.stdin.closed:
                self._guard.communicate(b"!")  # closing is not enough, if a fork of ours holds the pipe too
            self._child.wait()
            for pipe in self._child.stdin, self._child.stdout:
                with contextlib.suppress(OSError):
                    pipe.close()

    def _watch(self) -> None:
        why = "exit"
        with contextlib.suppress(OSError, psutil.Error):
            process = psutil.Process(self._child.pid)
            while why == "exit" and self._child.poll() is None:
                if (due := self._due) is not None and self._clock(process.pid) > due and self._due == due:
                    why = "time"
                elif process.memory_info().rss > self._bytes:
                    why = "memory"
                with contextlib.suppress(OSError):
                    if self._log.stat().st_size > _LOG_BYTES:
                        os.truncate(self._log, 0)
                time.sleep(_POLL_SECONDS * (why == "exit"))
        self.end(why)
