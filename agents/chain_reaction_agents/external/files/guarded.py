"""A child process that answers requests, within limits of time and memory.

The process that uses the child is its owner. The owner starts a guard (see guard.py), and the guard starts the child.
The guard is a small process that kills the child if the owner dies.
The child inherits the guard's standard input and output, so requests and answers pass through the guard's pipes.
"""

import contextlib
import importlib.util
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

from chain_reaction_env.plumbing.threads import check_for_stop, stop_events

from ...plumbing.clock import own_time
from ...plumbing.outputs import name_file_in_errors
from . import guard

_POLL_SECONDS = 0.1
# Measuring a child's memory takes milliseconds, since all its descendants must be found. So it is measured at most this
# often, except during a slow request, when it is measured at every poll.
_MEMORY_CHECK_SECONDS = 5
_LOG_BYTES = 10 * 2**20  # a longer log is emptied, so that a loop that prints cannot fill the disk
_TERMINATED = 128 + signal.SIGTERM  # the guard's exit status after a SIGTERM
# The prefixes of the environment variables that set how many threads a numerical library uses
_LIBRARY_PREFIXES = "OMP", "OPENBLAS", "MKL", "NUMBA", "NUMEXPR", "RAYON"
_ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in _LIBRARY_PREFIXES} | {"VECLIB_MAXIMUM_THREADS": "1"}


class Limits(NamedTuple):
    """The limits on a child process and all the processes that it starts.

    Each of these processes is also limited to one thread for its numerical libraries.
    """

    megabytes: float
    log: Path | None  # the file for these processes' output. With None, it goes to the owner's standard error.


class Ended(Exception):
    """The child is gone. The argument says why: "time", "memory", "exit", or "closed" if we ended it."""


class _Request(NamedTuple):
    due: float  # the deadline, by the child's `own_time`. That clock stops while the child waits for a free core.
    stops: tuple[threading.Event, ...]  # if any of these is set, the answer is no longer wanted


class Guarded:
    """A child process that runs the `main` function of a module, with `folder` as its working folder.

    That function must first send its pid, and then answer each pickled request with a pickled value. The request None
    asks it to exit.
    """

    _guard: Any  # a `subprocess.Popen`. It is typed as Any because Popen's types allow each pipe to be None.

    def __init__(self, module: str, folder: Path, limits: Limits | None) -> None:
        self._limits = limits
        self._owner_pid = os.getpid()
        self._request: _Request | None = None
        self._has_worked = False  # whether the child has had a request since its memory was last measured
        self._end_reason = ""  # why the child ended (see `Ended`). It is empty while the child runs.
        self._end_lock = threading.Lock()
        self._log_error: OSError | None = None
        log = limits.log if limits else None
        if log:
            log.parent.mkdir(parents=True, exist_ok=True)
            log.touch()
        # -P keeps the working folder off `sys.path`, and -u turns off output buffering. -B turns off the caching of
        # bytecode, which can be out of date if a file is edited twice within a second.
        command = [sys.executable, "-P", "-B", "-u", "-c", _with_our_packages(f"import {module}; {module}.main()")]
        guard_code = _with_our_packages(f"import runpy; runpy.run_path({guard.__file__!r}, run_name='__main__')")
        self._guard = subprocess.Popen(
            [sys.executable, "-P", "-c", guard_code, str(self._owner_pid), *command],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE if log else None,
            cwd=folder,
            env=_environment(limits),
            start_new_session=True,  # so that Ctrl-C reaches the owner and not the child
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),  # does the same job on Windows
        )
        self._tree_root = psutil.Process(self._guard.pid)  # the guard, from which the child's processes descend
        self._logger = threading.Thread(target=self._keep_log, args=[log], daemon=True)
        self._logger.start()
        try:
            self._child_pid = self._receive()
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
        """Whether the child may be called: it has not been closed, and the calling process is its owner."""
        return self._end_reason != "closed" and self._owner_pid == os.getpid()

    def call(self, request: object, seconds: float = math.inf) -> Any:
        """Send a request and return the answer. Raise `Ended` if the child ends or is killed before it answers."""
        content = pickle.dumps(request)
        try:
            due = own_time(self._child_pid) + seconds if seconds < math.inf else math.inf
            self._request = _Request(due, stop_events())
            self._has_worked = True
            self._guard.stdin.write(content)
            self._guard.stdin.flush()
            answer = self._receive()
        except (OSError, EOFError, ValueError, pickle.UnpicklingError):
            self._handle_lost_child()
            raise Ended(self._end_reason) from None
        except BaseException:  # such as Ctrl-C. If the child lived on, the next request would receive this answer.
            self.end()
            raise
        finally:
            self._request = None
        if self._log_error:
            raise self._log_error
        return answer

    def close(self) -> None:
        """End the child. An idle child first gets a moment to exit normally, so that it can close its files."""
        if self._owner_pid != os.getpid():
            return
        descendants = []
        if not self._request and not self._end_reason:
            with contextlib.suppress(OSError, ValueError, subprocess.TimeoutExpired, psutil.Error):
                self._end_reason = "closed"
                # List the descendants now, since only on Linux can they be found after the child has ended.
                descendants = self._tree_root.children(recursive=True)
                self._guard.stdin.write(pickle.dumps(None))  # asks the child to exit
                self._guard.stdin.flush()
                self._guard.wait(timeout=2)
        for process in descendants:
            with contextlib.suppress(psutil.Error):
                process.kill()
        self.end()

    def end(self, why: str = "closed") -> None:
        """Kill the child and all its descendants at once. Only the first reason for ending is kept."""
        with self._end_lock:
            was_ended = self._guard.stdout.closed  # an earlier call of `end` closed the pipes
            self._end_reason = self._end_reason or why
            if self._guard.poll() is None:
                guard.kill_descendants(self._tree_root)
                self._guard.kill()
            if not was_ended:
                guard.kill_group(self._guard.pid)
            self._guard.wait()
            self._logger.join(timeout=1)
            for pipe in self._guard.stdin, self._guard.stdout:
                with contextlib.suppress(OSError):
                    pipe.close()

    def _receive(self) -> Any:
        return pickle.load(self._guard.stdout)

    def _handle_lost_child(self) -> None:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._guard.wait(timeout=1)  # let the guard exit by itself, so that it reports the child's real exit status
        self.end("exit")
        # A job scheduler sends SIGTERM to every process of a job. If the child got that signal, the owner may be
        # about to get it too, so wait before blaming the child.
        if self.status == _TERMINATED:
            time.sleep(1)
        check_for_stop()  # raises Stopped if this thread has been told to stop

    def _watch(self) -> None:
        """Enforce the limits of time and memory until the child ends. This runs on its own thread."""
        last_memory_check = time.monotonic()
        previous_request = None
        with contextlib.suppress(OSError, psutil.Error):
            while not self._end_reason and self._guard.returncode is None:
                time.sleep(_POLL_SECONDS)
                if request := self._request:
                    self._check_request(request)
                # A request is slow if it was already in progress at the previous poll.
                is_slow = request is not None and request is previous_request
                previous_request = request
                check_is_due = self._has_worked and time.monotonic() > last_memory_check + _MEMORY_CHECK_SECONDS
                if is_slow or check_is_due:
                    last_memory_check = time.monotonic()
                    self._has_worked = False
                    self._check_memory()

    def _check_memory(self) -> None:
        if self._limits and _exceeds_memory(self._tree_root, self._limits.megabytes * 2**20):
            self.end("memory")

    def _check_request(self, request: _Request) -> None:
        """End the child if the request in progress is no longer wanted, or is past its deadline."""
        # Each condition ends with `self._request is request`, because the child may have answered in the meantime.
        if any(stop.is_set() for stop in request.stops) and self._request is request:
            self.end()
        elif own_time(self._child_pid) > request.due and self._request is request:
            self.end("time")

    def _keep_log(self, log: Path | None) -> None:
        """Copy the child's output to the log. The child does not write the log, so it is not blamed for a full disk."""
        if not log:
            return
        with self._guard.stderr as printed:
            while text := printed.read1():
                try:
                    is_full = log.exists() and log.stat().st_size > _LOG_BYTES
                    with name_file_in_errors(log), log.open("wb" if is_full else "ab") as file:
                        file.write(text)
                except OSError as error:
                    self._log_error = error


def _with_our_packages(code: str) -> str:
    """Prefix `code` with a statement that lets the child import our two packages from the same folders as the owner.

    Those folders go at the end of `sys.path`, after all the folders that Python provides.
    """
    specs = map(importlib.util.find_spec, ("chain_reaction_env", "chain_reaction_agents"))
    homes = [str(Path(spec.origin).parents[1]) for spec in specs if spec and spec.origin]
    return f"import sys; sys.path += {homes!r}; {code}"


def _environment(limits: Limits | None) -> dict[str, str]:
    """The child's environment variables, which are based on ours.

    The child works in another folder, so relative folders in PYTHONPATH are made absolute.
    """
    environment = dict(os.environ)
    if environment.get("PYTHONPATH"):
        folders = environment["PYTHONPATH"].split(os.pathsep)
        environment["PYTHONPATH"] = os.pathsep.join(str(Path(folder).absolute()) for folder in folders)
    if limits:
        environment |= _ONE_THREAD
    if limits and limits.log:
        environment["PYTHONIOENCODING"] = "utf-8"
    return environment


def _exceeds_memory(root: psutil.Process, limit: float) -> bool:
    """Whether the descendants of `root` hold more than `limit` bytes of memory.

    A process's resident size is quick to read, but it includes memory that is shared with other processes. So the sum
    of these sizes may count the same memory twice. A slower measure avoids that, and is used only in cases of doubt.
    """
    processes = root.children(recursive=True)
    resident = [_bytes_of(process, "rss") for process in processes]
    if sum(resident) <= limit:
        return False
    if max(resident) > limit:
        return True
    return sum(_bytes_of(process, "pss" if psutil.LINUX else "uss") for process in processes) > limit


def _bytes_of(process: psutil.Process, measure: str) -> int:
    """A process's memory by one of psutil's measures: resident ("rss"), proportional ("pss") or unique ("uss")."""
    try:
        sizes: Any = process.memory_info() if measure == "rss" else process.memory_full_info()
        return getattr(sizes, measure)
    except psutil.AccessDenied:  # on macOS, only root may see how much memory another process shares
        return 0 if measure == "rss" else _bytes_of(process, "rss")
    except psutil.Error:  # the process has just ended
        return 0
