"""Writing files safely. Every file that this package writes goes through this module.

Before it starts work, a writer claims each of its files by making an `Output`. The claim is a lock that keeps other
threads and programs away until the work ends.

An existing file is replaced only if the user asks and the file has our mark. A mark is a pattern of bytes which shows
that this package wrote the file (see marks.py). The old file stays in place until the new one is complete.

Sometimes the old file cannot be replaced, for example because another program has it open. The new file is then
"held back": it is kept beside the old one as NAME.held-back. That way, a long run does not have to fail.
"""

import contextlib
import os
import re
import time
import warnings
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from chain_reaction_env.plumbing.paths import FilePath
from chain_reaction_env.plumbing.wording import setting

from .locks import Lock, hidden_file_beside, lock_for

Content = bytes | str | Iterable[bytes]
Mark = re.Pattern[bytes]  # a pattern that matches every file of one kind that this package writes

_END_BYTES = 2**15  # a mark lies within this many bytes of a file's start or, in a PDF, of the file's end
_WAITS = 0, 0.01, 0.03, 0.1, 0.3, 0.6  # seconds before each try at replacing a file


class NotOurs(FileExistsError):
    """An existing file is in the way, and it was either not written by this package or is of another kind."""


class Output:
    """A claim on a file. Only the holder may write the file, until `close()` or the end of a `with` block."""

    _lock: Lock | None = None  # None after `close()`, and in a copy

    def __init__(
        self, path: FilePath, mark: Mark, overwrite: bool = False, resume: bool = False, refusal: str = ""
    ) -> None:
        """Claim the file at `path`.

        The file may already exist only if `overwrite` or `resume` is set. Otherwise FileExistsError is raised, with
        `refusal` as its message if one is given.
        """
        if resume and overwrite:
            raise ValueError(f"resuming keeps what {setting('overwrite', True)} would replace: ask for one of the two")
        self.path = Path(path)
        self.held_back = self.path.with_name(f"{self.path.name}.held-back")
        self.is_written = False  # whether this holder has written the file yet
        self._mark = mark
        self._partial = hidden_file_beside(self.path, "partial")
        if self.path.is_dir():
            raise IsADirectoryError(f"{path} is a folder: give a file name")
        self._lock = lock_for(self.path)
        # One thread may make several Outputs for the same file. They share one lock, which counts their writes. If that
        # count later differs from `self._expected_writes`, one of the other Outputs has written the file.
        self._expected_writes = self._lock.writes
        try:
            self._check_earlier_file(overwrite or resume, refusal)
            self._partial.unlink(missing_ok=True)  # a writer that was killed may have left a partial file
            if resume and self.held_back.exists():
                self._put_back()
        except BaseException:
            self.close()
            raise

    def write(self, content: Content) -> None:
        """Replace the file's content. Readers see the old file or the whole new one, even if the process is killed."""
        write_together({self: content})

    def append(self, content: str) -> None:
        """Add to what this holder has written. The first write replaces any earlier file."""
        if not self.is_written:
            return self.write(content)
        self._check_claim()
        must_hold_back = self.held_back.exists() or self._is_foreign()
        target = self.held_back if must_hold_back else self.path
        with name_file_in_errors(self.path), target.open("ab") as file:
            file.write(content.encode())

    def remove(self) -> None:
        """Delete the file if it has our mark. This is for a stale file, such as an earlier run's plot."""
        if not self._is_foreign():
            self.path.unlink(missing_ok=True)
        self.held_back.unlink(missing_ok=True)

    def why_held_back(self) -> str:
        """A message that explains why the new content is in the held-back file."""
        if self._is_foreign():
            return f"something else has written {self.path} meanwhile, so ours is in {self.held_back.name}"
        return (
            f"another program has {self.path} open, so the file was not updated: close that program, and "
            f"rename {self.held_back.name} to {self.path.name}"
        )

    def close(self) -> None:
        self._lock = None  # a lock is released once nothing refers to it

    def __enter__(self) -> "Output":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __getstate__(self) -> dict[str, Any]:
        """Leave out the lock, so that a copy holds no claim on the file."""
        return vars(self) | {"_lock": None}

    def _check_earlier_file(self, may_exist: bool, refusal: str) -> None:
        if self._is_foreign():
            raise NotOurs(f"{self.path} already exists, and is not ours to replace: choose another name, or remove it")
        if self.path.exists() and not may_exist:
            message = (
                f"{self.path} already exists: choose another name, or replace it with {setting('overwrite', True)}"
            )
            raise FileExistsError(refusal or message)

    def _check_claim(self) -> None:
        if not self._lock:
            raise ValueError(f"{self.path} was closed, or belongs to another process: resume it to add to it")
        if self._lock.writes != self._expected_writes:
            raise FileExistsError(f"another run has written {self.path} since this one began: give each its own name")

    def _is_foreign(self) -> bool:
        """Whether the path holds a file that lacks our mark."""
        return self.path.exists() and not has_mark(self.path, self._mark)

    def _write_partial(self, content: Content) -> None:
        """Write the content to a hidden partial file, which `_replace` then moves into place."""
        self._check_claim()
        if isinstance(content, str):
            content = content.encode()
        if isinstance(content, bytes):
            content = [content]
        with name_file_in_errors(self.path), self._partial.open("wb") as file:
            file.writelines(content)
            file.flush()
            os.fsync(file.fileno())

    def _replace(self) -> None:
        """Move the partial file into place, or hold it back if the old file cannot be replaced."""
        assert self._lock
        self._lock.writes += 1
        self._expected_writes += 1
        self.is_written = True
        with name_file_in_errors(self.path):
            if self._is_foreign() or not _try_to_move(self._partial, self.path):
                self._partial.replace(self.held_back)
                warnings.warn(self.why_held_back(), stacklevel=2)
            else:
                self.held_back.unlink(missing_ok=True)

    def _put_back(self) -> None:
        """Move the held-back file into place, since it is the newer file and a resumed run must start from it."""
        if not _try_to_move(self.held_back, self.path):
            raise PermissionError(self.why_held_back())


def write_together(contents: Mapping[Output, Content]) -> None:
    """Write several files. The old files are replaced, in order, only after all the new ones have been written."""
    try:
        for output, content in contents.items():
            output._write_partial(content)
        for output in contents:
            output._replace()
    finally:
        for output in contents:
            output._partial.unlink(missing_ok=True)


def write_file(path: FilePath, mark: Mark, content: Content, overwrite: bool = False) -> None:
    """Claim a file and write it in one step, for content that is already complete."""
    with Output(path, mark, overwrite) as output:
        output.write(content)


def has_mark(path: Path, mark: Mark) -> bool:
    """Whether the file has `mark`. An empty file counts too, since replacing it loses nothing."""
    if not path.is_file():
        return False
    if not path.stat().st_size:
        return True
    with path.open("rb") as file:
        # Read the first and the last _END_BYTES bytes. If the two parts overlap, the overlap is read only once.
        ends = file.read(_END_BYTES)
        file.seek(max(file.tell(), path.stat().st_size - _END_BYTES))
        ends += file.read()
    return bool(mark.match(ends))


@contextlib.contextmanager
def name_file_in_errors(path: FilePath) -> Iterator[None]:
    """Add `path` to any system error in this context. Some errors, such as a full disk, do not name the file."""
    try:
        yield
    except OSError as error:
        if error.errno is None:
            raise
        raise OSError(error.errno, error.strerror, str(path)) from None


def _try_to_move(source: Path, target: Path) -> bool:
    """Try several times to replace `target` with `source`, and return whether it worked.

    Windows cannot replace a file while another program has it open.
    """
    for seconds in _WAITS:
        time.sleep(seconds)
        with contextlib.suppress(PermissionError):
            source.replace(target)
            return True
    return False
