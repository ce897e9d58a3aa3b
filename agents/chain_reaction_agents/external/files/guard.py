"""A guard process, which makes sure that a command leaves no processes behind.

`python guard.py PID COMMAND...` runs the command. When either the command or the process PID ends, the guard kills the
command and everything that it started.

This file is run by its path so that its process stays small. It must not import the package.
"""

import contextlib
import ctypes
import os
import signal
import subprocess
import sys
import threading
import time

import psutil

_SET_CHILD_SUBREAPER = 36  # PR_SET_CHILD_SUBREAPER, an option of Linux's `prctl`
_POLL_SECONDS = 0.2


def kill_descendants(root: psutil.Process) -> None:
    """Kill every descendant of `root`. The search is repeated, since a process may start another in the meantime."""
    killed: set[psutil.Process] = set()
    with contextlib.suppress(psutil.Error):
        while found := set(root.children(recursive=True)) - killed:
            for process in found:
                with contextlib.suppress(psutil.Error):
                    process.kill()
            killed |= found


def kill_group(leader: int) -> None:
    """Kill a process group, to reach the processes whose parent has ended.

    Only on Linux can such orphans still be found as descendants.
    """
    if hasattr(os, "killpg"):
        with contextlib.suppress(OSError):
            os.killpg(leader, signal.SIGKILL)


def _is_running(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def _end_with(owner: psutil.Process) -> None:
    """Wait for `owner` to end, and then kill this process's descendants."""
    while _is_running(owner):
        time.sleep(_POLL_SECONDS)
    kill_descendants(psutil.Process())


def main(owner: int, command: list[str]) -> int:
    # Because the guard handles both signals, the command starts with their default actions, even in a job that ignores
    # them.
    for each in signal.SIGINT, signal.SIGTERM:
        signal.signal(each, lambda number, frame: sys.exit(128 + number))
    if sys.platform == "linux":  # adopt orphaned processes, so that they remain our descendants
        ctypes.CDLL(None).prctl(_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    watched = psutil.Process(owner)
    watch = threading.Thread(target=_end_with, args=[watched], daemon=True)
    try:
        child = subprocess.Popen(command)
        watch.start()
        status = child.wait()
    finally:
        kill_descendants(psutil.Process())
    if not _is_running(watched):  # a living owner kills the group itself, and so still gets our exit status
        kill_group(os.getpid())
    return 128 - status if status < 0 else status  # death by signal N becomes 128 + N, as in a shell


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]), sys.argv[2:]))
