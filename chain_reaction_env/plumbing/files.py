"""Writes that lose nothing."""

import contextlib
import os
import time
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path

from .claims import claim
from .paths import FilePath, hidden_beside

_WAITS = 0, 0.01, 0.03, 0.1, 0.3, 0.6  # seconds before each try at replacing a file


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
        partial = hidden_beside(path, "partial")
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
