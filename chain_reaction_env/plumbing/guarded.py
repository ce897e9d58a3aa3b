"""A child process that answers requests, within limits of time and memory, and that cannot outlive this one."""

import contextlib
import math
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from . import guard
from .clock import own_time
from .files import writing
from .threads import heartbeat, stop_orders

_POLL_SECONDS = 0.1
# Finding a process's descendants takes milliseconds. So one that answers quickly is weighed only so often.
_WEIGHING_SECONDS = 5
_LOG_BYTES = 10 * 2**20  # a longer log is emptied, or a loop that prints would fill the disk
_TERMINATED = 128 + signal.SIGTERM
_THREAD_COUNTS = "OMP", "OPENBLAS", "MKL", "NUMBA", "NUMEXPR", "RAYON"
_ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in _THREAD_COUNTS} | {"VECLIB_MAXIMUM_THREADS": "1"}


class Limits(NamedTuple):
    """Of a child and all that it starts. Each of them also gets one thread for its numerical libraries."""

    megabytes: float
    log: Path | None  # for what they print. Otherwise that goes to our standard error


class Ended(Exception):
    """The child is gone. The argument says why: "time", "memory", "exit", or "closed" if we ended it."""


class _Request(NamedTuple):
    due: float  # by the child's `own_time`
    stops: tuple[threading.Event, ...]  # any of which says that the answer is no longer wanted


class Guarded:
    """Runs `python -m module` in `folder`. That sends its pid, and then a pickle for each one that it is sent."""

    _guard: Any

    def __init__(self, module: str, folder: Path, limits: Limits | None) -> None:
        self._limits = limits
        self._owner = os.getpid()
        self._request: _Request | None = None
        self._has_worked = False  # since its memory was last weighed
        self._why = ""
        self._ending = threading.Lock()
        self._log_error: OSError | None = None
        log = limits.log if limits else None
        if log:
            log.parent.mkdir(parents=True, exist_ok=True)
            log.touch()
        # Without cached code, which can miss an edit that is made within a second
        command = [sys.executable, "-P", "-B", "-u", "-m", module]
        self._guard = subprocess.Popen(
            [sys.executable, "-P", guard.__file__, str(self._owner), *command],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE if log else None,
            cwd=folder,
            env=_environment(limits),
            start_new_session=True,  # Ctrl-C is for us
        )
        self._tree = psutil.Process(self._guard.pid)
        self._logger = threading.Thread(target=self._keep_log, args=[log], daemon=True)
        self._logger.start()
        try:
            self._pid = self._receive()
        except BaseException as error:
            self.end()
            if isinstance(error, EOFError):
                raise ChildProcessError(f"{sys.executable} could not run {module}: see {log or 'above'}") from None
            raise
        threading.Thread(target=self._watch, daemon=True).start()

    @property
    def status(self) -> int | None:
        return self._guard.returncode

    @property
    def is_usable(self) -> bool:
        """Not once it was closed, nor in a fork of the process that started it."""
        return self._why != "closed" and self._owner == os.getpid()

    def call(self, request: object, seconds: float = math.inf) -> Any:
        content = pickle.dumps(request)
        try:
            due = own_time(self._pid) + seconds if seconds < math.inf else math.inf
            self._request = _Request(due, stop_orders())
            self._has_worked = True
            self._guard.stdin.write(content)
            self._guard.stdin.flush()
            answer = self._receive()
        except (OSError, EOFError, ValueError, pickle.UnpicklingError):
            self._find_out_why()
            raise Ended(self._why) from None
        except BaseException:  # its answer would be taken for that of the next request
            self.end()
            raise
        finally:
            self._request = None
        if self._log_error:
            raise self._log_error
        return answer

    def close(self) -> None:
        """If it is idle, it gets a moment to end as a program does, and so to close its files."""
        if self._owner != os.getpid():
            return
        if not self._request and not self._why:
            with contextlib.suppress(OSError, ValueError, subprocess.TimeoutExpired):
                self._why = "closed"
                self._guard.stdin.write(pickle.dumps(None))
                self._guard.stdin.flush()
                self._guard.wait(2)
        self.end()

    def end(self, why: str = "closed") -> None:
        with self._ending:
            was_ended = self._guard.stdout.closed
            self._why = self._why or why
            status = self._guard.poll()
            if status is None:
                guard.kill_descendants(self._tree)
                self._guard.kill()
            elif status < 0 and not was_ended:  # on POSIX: the guard itself was killed, and left the child
                with contextlib.suppress(OSError):
                    os.killpg(self._guard.pid, signal.SIGKILL)
            self._guard.wait()
            self._logger.join(1)
            for pipe in self._guard.stdin, self._guard.stdout:
                with contextlib.suppress(OSError):
                    pipe.close()

    def _receive(self) -> Any:
        return pickle.load(self._guard.stdout)

    def _find_out_why(self) -> None:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._guard.wait(1)  # for its own status
        self.end("exit")
        if self.status == _TERMINATED:  # a scheduler signals every process of a job, and our turn may be yet to come
            time.sleep(1)
        heartbeat()

    def _watch(self) -> None:
        weighed = time.monotonic()
        earlier = None
        with contextlib.suppress(OSError, psutil.Error):
            while not self._why and self._guard.returncode is None:
                time.sleep(_POLL_SECONDS)
                if request := self._request:
                    self._check(request)
                is_slow = request is not None and request is earlier
                earlier = request
                if is_slow or (self._has_worked and time.monotonic() > weighed + _WEIGHING_SECONDS):
                    weighed = time.monotonic()
                    self._has_worked = False
                    self._weigh()

    def _weigh(self) -> None:
        if self._limits and _holds_more(self._tree, self._limits.megabytes * 2**20):
            self.end("memory")

    def _check(self, request: _Request) -> None:
        if any(stop.is_set() for stop in request.stops) and self._request is request:
            self.end()
        elif own_time(self._pid) > request.due and self._request is request:
            self.end("time")

    def _keep_log(self, log: Path | None) -> None:
        """We write it, so that a full disk is our failure and not the child's."""
        if not log:
            return
        with self._guard.stderr as printed:
            while text := printed.read1():
                try:
                    is_full = log.exists() and log.stat().st_size > _LOG_BYTES
                    with writing(log), log.open("wb" if is_full else "ab") as file:
                        file.write(text)
                except OSError as error:
                    self._log_error = error


def _environment(limits: Limits | None) -> dict[str, str]:
    """The child finds the libraries that we do, but not the modules beside our own script."""
    folders = [str(Path(folder).absolute()) for folder in sys.path if isinstance(folder, str)]
    own_folders = {str(Path.cwd()), str(Path(sys.argv[0] if sys.argv else "").resolve().parent)}
    own_folders.discard(str(Path(__file__).parents[2]))  # from where this package was imported
    folders = [folder for folder in folders if folder not in own_folders]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(folders)}
    if limits:
        environment |= _ONE_THREAD
    if limits and limits.log:
        environment["PYTHONIOENCODING"] = "utf-8"
    return environment


def _holds_more(root: psutil.Process, limit: float) -> bool:
    """Of the bytes that its descendants hold. What forks share is counted once, which is slower to find out."""
    processes = root.children(recursive=True)
    resident = [_bytes_of(process, "rss") for process in processes]
    if sum(resident) <= limit or max(resident) > limit:
        return sum(resident) > limit
    return sum(_bytes_of(process, "pss" if psutil.LINUX else "uss") for process in processes) > limit


def _bytes_of(process: psutil.Process, measure: str) -> int:
    try:
        return getattr(process.memory_info() if measure == "rss" else process.memory_full_info(), measure)
    except psutil.Error:  # it has just ended
        return 0
