"""The disk cache of compiled code: all of the project's knowledge of Numba's private names.

Numba's own cache stamps a function with its own file alone, so a change in a callee leaves it stale. Here the
stamp covers the function's folder, its package's `kernels` and this one. Compiled code may use only what those hold.

| Private name | Why it is needed |
| --- | --- |
| `FunctionCache`, a dispatcher's `_cache` | There is no public way to choose the stamp |
| `IndexDataCacheFile`, `_load_data`, `_save_data` | Its shared index loses entries when processes compile together |
| `_load_overload` | The public method first imports all of Numba's implementations, which takes a second |
| `FunctionIdentity._unique_ids` | Two processes could cache two widths of a kernel under one symbol |

`compiler.py` does without this module if it fails in any way.
"""

import contextlib
import functools
import hashlib
import pickle
import secrets
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.core.bytecode import FunctionIdentity
from numba.core.caching import FunctionCache, IndexDataCacheFile

# Symbols are numbered by a counter of the process. Random numbers cannot clash.
next(FunctionIdentity._unique_ids)
FunctionIdentity._unique_ids = iter(lambda: secrets.randbits(48), None)


@functools.cache
def _stamp(*folders: Path) -> bytes:
    sources = sorted({source for folder in folders for source in folder.glob("*.py")})
    # A debugging session's slower code must not outlive it.
    compiler = numba.__version__, numba.config.BOUNDSCHECK, numba.config.OPT, numba.config.DEBUGINFO_DEFAULT
    program = None if sources else Path(sys.executable).stat().st_mtime_ns  # a frozen one has no sources
    return hashlib.sha256(repr((compiler, program)).encode() + b"".join(map(Path.read_bytes, sources))).digest()


class _Files(IndexDataCacheFile):
    """One atomically replaced file a signature, with a checksum, since damaged machine code would crash."""

    def _name(self, key: tuple[Any, ...]) -> str:
        signature_and_processor = repr(key[:2]).encode()
        return f"{self._index_name[:-4]}.{hashlib.sha256(signature_and_processor).hexdigest()[:16]}.nbc"

    def _seal(self, code: bytes) -> bytes:
        return hashlib.sha256(self._source_stamp + code).digest()

    def load(self, key: tuple[Any, ...]) -> Any:
        seal, code = self._load_data(self._name(key))
        return pickle.loads(code) if seal == self._seal(code) else None

    def save(self, key: tuple[Any, ...], data: Any) -> None:
        code = self._dump(data)
        self._save_data(self._name(key), (self._seal(code), code))


class _Cache(FunctionCache):
    """Whatever goes wrong, from a missing file to a full disk, costs a compilation and not the run."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        above = Path(function.__code__.co_filename).parents
        stamp = _stamp(above[0], above[function.__module__.count(".") - 1] / "kernels", Path(__file__).parent)
        self._cache_file = _Files(self._cache_path, self._impl.filename_base, stamp)

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        with contextlib.suppress(Exception):
            return self._load_overload(signature, target_context)
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with contextlib.suppress(Exception):
            super().save_overload(signature, compiled)


def keep_on_disk(dispatcher: Any) -> None:
    dispatcher._cache = _Cache(dispatcher.py_func)
