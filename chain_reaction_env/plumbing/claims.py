"""Being the only writer of a file."""

import contextlib
import errno
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .paths import FilePath, hidden_beside

_NO_LOCKS = errno.ENOLCK, errno.EOPNOTSUPP, errno.ENOTSUP, errno.ENOSYS, 524  # as network file systems say, and Cray's


@contextlib.contextmanager
def claim(path: FilePath, overwrite: bool = False) -> Iterator[Path]:
    """Be the only writer of `path`. Fail now, not after the work is done, if it cannot or may not be written.

    The system releases the lock if the process is killed. A thread may claim what it has already claimed.
    """
    path = Path(path)
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder: give a file name")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        lock = _locked(path)
    except BlockingIOError as error:
        raise FileExistsError(f"another run is writing {path}: {error}") from None
    except OSError as error:
        reason = error.strerror if error.errno not in (errno.EEXIST, errno.ENOENT) else "not a writable folder"
        raise OSError(f"cannot write in {path.parent} ({reason}): choose another folder") from None
    try:
        hidden_beside(path, "partial").unlink(missing_ok=True)  # a killed writer's
        if path.exists() and not overwrite:
            raise FileExistsError(f"{path} already exists: choose another name, or remove it")
        yield path
    finally:
        if lock.lock_counter == 1 and lock.lock_file.endswith(".lock"):
            with contextlib.suppress(OSError):  # Windows removes it on release instead
                Path(lock.lock_file).unlink()
        lock.release()


def _locked(path: Path) -> Any:
    """Where the file system has no locks, a file that names our process and machine stands in for one.

    One folder can have locks on one machine and none on another, so each kind of holder looks for the other.
    """
    import filelock

    lock_file = hidden_beside(path.resolve(), "lock")
    marker = hidden_beside(path.resolve(), "held")
    marking = filelock.SoftFileLock(marker, timeout=0.2, is_singleton=True)  # the wait clears a killed process's
    was_locked = lock_file.exists()
    try:
        if not marker.exists():
            return filelock.FileLock(lock_file, timeout=0, is_singleton=True).acquire().lock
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
