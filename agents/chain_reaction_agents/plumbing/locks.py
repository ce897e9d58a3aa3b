"""The lock that keeps other programs and threads from writing a file. The system releases it after a kill."""

import contextlib
import errno
import os
import threading
import weakref
from pathlib import Path
from typing import Any

_NO_LOCKS = errno.ENOLCK, errno.EOPNOTSUPP, errno.ENOTSUP, errno.ENOSYS, 524  # as network file systems say, and Cray's


def hidden_beside(path: Path, suffix: str) -> Path:
    return path.with_name(f".{path.name}.{suffix}")


class Lock:
    """It is held for as long as anyone refers to it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.thread = threading.current_thread()
        self.writes = 0  # so that each of those who share it can tell whether another has written
        self._take()

    def renew(self) -> None:
        """For a further writer. The user may have removed the folder since, and the lock with it."""
        self.thread = threading.current_thread()
        if not self._file.exists():
            self._release()
            self._take()

    def _take(self) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        lock = _locked(self.path)
        self._file = Path(lock.lock_file)
        self._release = weakref.finalize(self, _unlock, lock, os.getpid())


_locks = weakref.WeakValueDictionary[tuple[int, Path], Lock]()  # by process, since a fork inherits them
_taking = threading.RLock()


def lock_for(path: Path) -> Lock:
    """A thread shares the lock that it already holds, so a notebook's cell can replace what it began before."""
    key = os.getpid(), path.resolve()
    try:
        with _taking:
            if key not in _locks:
                return _locks.setdefault(key, Lock(path.resolve()))
            if _locks[key].thread is not threading.current_thread() and _locks[key].thread.is_alive():
                raise BlockingIOError("wait for it, or give this one its own name")
            _locks[key].renew()
            return _locks[key]
    except BlockingIOError as error:
        raise FileExistsError(f"another run is writing {path}: {error}") from None
    except OSError as error:
        reason = error.strerror if error.errno not in (errno.EEXIST, errno.ENOENT) else "not a writable folder"
        raise OSError(f"cannot write in {path.parent} ({reason}): choose another folder") from None


def _unlock(lock: Any, process: int) -> None:
    if process != os.getpid():
        return
    if lock.lock_file.endswith(".lock"):
        with contextlib.suppress(OSError):  # Windows removes it on release instead
            Path(lock.lock_file).unlink()
    lock.release()


def _locked(path: Path) -> Any:
    """Where the file system has no locks, a file that names our process and machine stands in for one.

    One folder can have locks on one machine and none on another, so each kind of holder looks for the other.
    """
    import filelock

    lock_file = hidden_beside(path, "lock")
    marker = hidden_beside(path, "held")
    marking = filelock.SoftFileLock(marker, timeout=0.2, thread_local=False)  # the wait clears a killed process's
    was_locked = lock_file.exists()
    try:
        if not marker.exists():
            return filelock.FileLock(lock_file, timeout=0, thread_local=False).acquire().lock
    except filelock.Timeout:
        raise BlockingIOError("wait for it, or give this one its own name") from None
    except OSError as error:
        if error.errno not in _NO_LOCKS:
            raise
        if was_locked:
            raise BlockingIOError(f"wait for it or, if it was killed, remove {lock_file}") from None
        lock_file.unlink(missing_ok=True)
    try:
        return marking.acquire().lock
    except filelock.Timeout:
        raise BlockingIOError(f"wait for it or, if it was killed on another machine, remove {marker}") from None
