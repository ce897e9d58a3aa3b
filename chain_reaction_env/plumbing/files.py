"""What all stored formats share: a name and a version, a size limit, and writes that lose nothing."""

import contextlib
import errno
import json
import os
import time
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

FilePath = str | os.PathLike[str]
_NO_LOCKS = errno.ENOLCK, errno.EOPNOTSUPP, errno.ENOTSUP, errno.ENOSYS, 524  # as network file systems say, and Cray's
_WAITS = 0, 0.01, 0.03, 0.1, 0.3, 0.6  # seconds before each try at replacing a file


@dataclass(frozen=True)
class Format:
    name: str
    version: int
    max_megabytes: int
    if_too_large: str = "check that it is the right file"

    @property
    def header(self) -> dict[str, Any]:
        return {"format": f"chain-reaction-{self.name}", "version": self.version}

    def check_header(self, data: Any) -> None:
        found = data.get("format") if isinstance(data, dict) else None
        if found != self.header["format"]:
            instead = f"its format is {found!r}" if found else "it names no format"
            raise ValueError(f"this is not a Chain Reaction {self.name} file: {instead}")
        version = data.get("version")
        if type(version) is not int or version < 1:
            raise ValueError(f"the format's version is {version!r}, not a whole number from 1 up")
        if version > self.version:
            raise ValueError(
                f"this {self.name} file has version {version}, and this release reads up to "
                f"{self.version}: upgrade chain-reaction-env"
            )

    def check_size(self, path: FilePath) -> None:
        if Path(path).stat().st_size > self.max_megabytes * 2**20:
            raise ValueError(f"{self.name} files may hold at most {self.max_megabytes:,} MB: {self.if_too_large}")

    def read_text(self, path: FilePath) -> str:
        self.check_size(path)
        return Path(path).read_text("utf-8-sig")

    def read_json(self, path: FilePath) -> dict[str, Any]:
        data = json.loads(self.read_text(path))
        self.check_header(data)
        return data


@contextlib.contextmanager
def reading(where: object) -> Iterator[None]:
    """Turn whatever damaged content raises into one ValueError that says where and why."""
    try:
        yield
    except UnicodeDecodeError:
        raise ValueError(f"{where}: this is not UTF-8 text; check the file, or save it as UTF-8") from None
    except json.JSONDecodeError as error:
        raise ValueError(f"{where}: damaged, cut off or another kind of file ({error})") from None
    except KeyError as error:
        raise ValueError(f"{where}: {error} is missing") from None
    except (TypeError, AttributeError, IndexError, OverflowError, RecursionError) as error:
        raise ValueError(f"{where}: a value has the wrong form ({error})") from None
    except ValueError as error:
        raise ValueError(f"{where}: {error}") from None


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
        _beside(path, "partial").unlink(missing_ok=True)  # a killed writer's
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

    lock_file, marker = _beside(path.resolve(), "lock"), _beside(path.resolve(), "held")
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


@contextlib.contextmanager
def writing(path: FilePath) -> Iterator[None]:
    """Name `path` in the errors that name no file, such as that of a full disk."""
    try:
        yield
    except OSError as error:
        if error.errno is None:
            raise
        raise OSError(error.errno, error.strerror, str(path)) from None


def write_atomically(path: FilePath, content: bytes | str | Iterable[bytes], overwrite: bool = False) -> None:
    """Readers see the old file or the whole new one, even if the process is killed."""
    with claim(path, overwrite) as path, writing(path):
        partial = _beside(path, "partial")
        try:
            with partial.open("wb") as file:
                content = content.encode() if isinstance(content, str) else content
                file.writelines([content] if isinstance(content, bytes) else content)
                file.flush()
                os.fsync(file.fileno())
            _replace(partial, path)
        finally:
            partial.unlink(missing_ok=True)


def held_back(path: Path) -> Path:
    """Where the new version of a file is kept for as long as it cannot be replaced."""
    return path.with_name(f"{path.name}.held-back")


def _replace(partial: Path, path: Path) -> None:
    """Windows cannot replace a file that another program has open, and that must not end a long run."""
    for seconds in _WAITS:
        time.sleep(seconds)
        with contextlib.suppress(PermissionError):
            partial.replace(path)
            held_back(path).unlink(missing_ok=True)
            return
    partial.replace(held_back(path))
    warnings.warn(in_use(path), stacklevel=2)


def in_use(path: Path) -> str:
    return f"another program has {path} open, so it is out of date: close it, and rename {held_back(path).name} to it"


def _beside(path: Path, suffix: str) -> Path:
    return path.with_name(f".{path.name}.{suffix}")
