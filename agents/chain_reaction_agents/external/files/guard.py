"""A guard process, which makes sure that a command leaves no processes behind.

`python guard.py PID COMMAND...` runs the command. PID identifies the owner, which is the process that started the
guard. When either the command or the owner ends, the guard kills the command and everything that the command started.

To keep the guard's memory use small, this file is run as a script and must not import the rest of the package.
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
    """Kill every process in the group that `leader` leads, including any orphan (a process whose parent has ended).

    `kill_descendants` finds orphans only on Linux, where the guard becomes their new parent.
    """
    if hasattr(os, "killpg"):
        with contextlib.suppress(OSError):
            os.killpg(leader, signal.SIGKILL)


def _is_running(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def _kill_descendants_after(owner: psutil.Process) -> None:
    """Wait for `owner` to end, and then kill this process's descendants."""
    while _is_running(owner):
        time.sleep(_POLL_SECONDS)
    kill_descendants(psutil.Process())


def main(owner_pid: int, command: list[str]) -> int:
    # The guard may have been started with SIGINT or SIGTERM ignored, and the command would inherit that setting.
    # A handler replaces the setting and is not inherited, so the command gets each signal's default action.
    for stop_signal in signal.SIGINT, signal.SIGTERM:
        signal.signal(stop_signal, lambda number, frame: sys.exit(128 + number))
    if sys.platform == "linux":  # adopt orphaned processes, so that they remain our descendants
        ctypes.CDLL(None).prctl(_SET_CHILD_SUBREAPER, 1, 0, 0, 0)  # 1 turns the option on, and the zeros are unused
    owner = psutil.Process(owner_pid)
    watcher = threading.Thread(target=_kill_descendants_after, args=[owner], daemon=True)
    try:
        child = subprocess.Popen(command)
        watcher.start()
        status = child.wait()
    finally:
        kill_descendants(psutil.Process())
    # Kill the process group only if the owner has ended. The guard is in that group, so it would die without reporting
    # the exit status. An owner that is still running needs that status, and kills the group itself afterwards.
    if not _is_running(owner):
        kill_group(os.getpid())
    # Python reports death by signal N as -N. That becomes 128 + N, as in a shell.
    return 128 - status if status < 0 else status


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]), sys.argv[2:]))
