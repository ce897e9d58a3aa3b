"""Locks that stop other programs and threads from writing a file. If a process is killed, its locks are freed."""

import contextlib
import errno
import os
import threading
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any

# The error numbers with which network file systems say that they have no locks. Cray's systems use 524.
_NO_LOCKS = errno.ENOLCK, errno.EOPNOTSUPP, errno.ENOTSUP, errno.ENOSYS, 524


def hidden_file_beside(path: Path, suffix: str) -> Path:
    return path.with_name(f".{path.name}.{suffix}")


class Lock:
    """The lock on one file. It is held for as long as anything refers to this object."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.thread = threading.current_thread()
        self.writes = 0  # a count of writes, so that writers that share the lock can detect each other's writes
        self._file, self._release = self._take()

    def renew(self) -> None:
        """Prepare the lock for another writer. If the lock file has been deleted, take the lock again."""
        self.thread = threading.current_thread()
        if not self._file.exists():
            self._release()
            self._file, self._release = self._take()

    def _take(self) -> tuple[Path, Callable[[], Any]]:
        """Take the lock. Return its file, and a function that releases it, which also runs when `self` is freed."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        lock = _acquire_lock(self.path)
        return Path(lock.lock_file), weakref.finalize(self, _unlock, lock, os.getpid())


# The locks that are held, by process id and path. A fork inherits this dict, and must not reuse its parent's locks.
_locks = weakref.WeakValueDictionary[tuple[int, Path], Lock]()
_registry_lock = threading.RLock()
# The text of each BlockingIOError in this file is advice, which `lock_for` puts after "another run is writing PATH: ".
_WAIT_OR_RENAME = "wait for it, or give this one its own name"


def lock_for(path: Path) -> Lock:
    """Lock `path`, or raise FileExistsError if another run is writing it.

    If this thread already holds the lock, the lock is reused. So a notebook's cell can be run again, even if its
    earlier run still holds the lock.
    """
    key = os.getpid(), path.resolve()
    try:
        with _registry_lock:
            if key not in _locks:
                lock = Lock(path.resolve())  # `_locks` holds it only weakly, so this variable keeps it alive
                _locks[key] = lock
                return lock
            holder = _locks[key].thread
            if holder is not threading.current_thread() and holder.is_alive():
                raise BlockingIOError(_WAIT_OR_RENAME)
            _locks[key].renew()
            return _locks[key]
    except BlockingIOError as error:
        raise FileExistsError(f"another run is writing {path}: {error}") from None
    except OSError as error:
        reason = error.strerror if error.errno not in (errno.EEXIST, errno.ENOENT) else "not a writable folder"
        raise OSError(f"cannot write in {path.parent} ({reason}): choose another folder") from None


def _unlock(lock: Any, holder_pid: int) -> None:
    # A fork must not release its parent's lock.
    if holder_pid != os.getpid():
        return
    # Remove a ".lock" file, which `lock.release()` would leave behind.
    if lock.lock_file.endswith(".lock"):
        with contextlib.suppress(OSError):  # Windows refuses, but there `lock.release()` does remove the file
            Path(lock.lock_file).unlink()
    lock.release()


def _acquire_lock(path: Path) -> Any:
    """Take and return the lock for `path`. Raise BlockingIOError if another holder has it.

    Normally the operating system locks the file `.NAME.lock` for us. If the file system has no locks, we create the
    marker file `.NAME.held` instead, and write our process id and machine's name in it.

    A shared folder can support locks on one machine and not on another. So before a process uses either file, it checks
    whether the other file exists.
    """
    import filelock

    lock_file = hidden_file_beside(path, "lock")
    marker = hidden_file_beside(path, "held")
    # The short wait lets `filelock` clear a marker that a killed process has left.
    marker_lock = filelock.SoftFileLock(marker, timeout=0.2, thread_local=False)
    had_lock_file = lock_file.exists()
    try:
        if not marker.exists():
            return filelock.FileLock(lock_file, timeout=0, thread_local=False).acquire().lock
    except filelock.Timeout:
        raise BlockingIOError(_WAIT_OR_RENAME) from None
    except OSError as error:
        if error.errno not in _NO_LOCKS:
            raise
        if had_lock_file:  # another machine, on which locks do work, may be writing the file
            raise BlockingIOError(f"wait for it or, if it was killed, remove {lock_file}") from None
        lock_file.unlink(missing_ok=True)
    try:
        return marker_lock.acquire().lock
    except filelock.Timeout:
        raise BlockingIOError(f"wait for it or, if it was killed on another machine, remove {marker}") from None
