"""python guard.py PID COMMAND...: runs the command, and leaves nothing of it once it or the process PID has ended.

It is run by its path, so that it stays small: it must not import the package.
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

_SET_CHILD_SUBREAPER = 36  # of Linux's prctl
_POLL_SECONDS = 0.2


def kill_descendants(root: psutil.Process) -> None:
    """Again and again, since one may start another in the meantime."""
    killed: set[psutil.Process] = set()
    with contextlib.suppress(psutil.Error):
        while found := set(root.children(recursive=True)) - killed:
            for process in found:
                with contextlib.suppress(psutil.Error):
                    process.kill()
            killed |= found


def kill_group(leader: int) -> None:
    """For those whose parent has ended. Only on Linux are they still anyone's descendants."""
    if hasattr(os, "killpg"):
        with contextlib.suppress(OSError):
            os.killpg(leader, signal.SIGKILL)


def _is_running(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def _end_with(owner: psutil.Process) -> None:
    while _is_running(owner):
        time.sleep(_POLL_SECONDS)
    kill_descendants(psutil.Process())


def main(owner: int, command: list[str]) -> int:
    # With handlers here, the command starts with both at their defaults, even in a job that ignores them.
    for each in signal.SIGINT, signal.SIGTERM:
        signal.signal(each, lambda number, frame: sys.exit(128 + number))
    if sys.platform == "linux":  # a process whose parent ends then stays our descendant
        ctypes.CDLL(None).prctl(_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    watched = psutil.Process(owner)
    watch = threading.Thread(target=_end_with, args=[watched], daemon=True)
    try:
        child = subprocess.Popen(command)
        watch.start()
        status = child.wait()
    finally:
        kill_descendants(psutil.Process())
    if not _is_running(watched):  # otherwise the owner does this, and still gets our status
        kill_group(os.getpid())
    return 128 - status if status < 0 else status  # as a shell reports a signal


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]), sys.argv[2:]))
