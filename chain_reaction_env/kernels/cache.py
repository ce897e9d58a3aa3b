"""The disk cache of compiled code. This is the only module that uses Numba's private names.

A stamp is a value that changes whenever the source code does, and so shows whether cached code is out of date. Numba's
own stamp covers only the file of the compiled function, and misses changes to any code that it calls in other files.
Our stamp covers the .py files in three folders: the function's own folder, the `kernels` folder of its package, and the
folder of this module. Compiled code must therefore use only what is defined in those files.

The table lists the private names. A dispatcher is the object that `numba.njit` returns in place of a function. A symbol
is the name of a piece of machine code. Numba's index is a file that lists a function's cached versions.

| Private name | Why it is needed |
| --- | --- |
| `FunctionCache`, a dispatcher's `_cache` | There is no public way to choose the stamp |
| `IndexDataCacheFile`, `_load_data`, `_save_data` | Numba's index loses entries when processes compile at once |
| `_load_overload` | `load_overload` first imports all of Numba's built-in operations, which takes a second |
| `FunctionIdentity._unique_ids` | Two processes could give the same symbol to code for different board sizes |

If this module fails in any way, `compiler.py` carries on without a disk cache.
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

# Numba numbers its symbols with a counter, so two processes can pick the same number. Random numbers avoid that.
# `next` is called only as a check: it raises an error if Numba no longer has this counter.
next(FunctionIdentity._unique_ids)
FunctionIdentity._unique_ids = iter(lambda: secrets.randbits(48), None)  # an endless iterator of random numbers


@functools.cache
def _stamp(*folders: Path) -> bytes:
    """A hash of the Python files in `folders` and of the compiler's version and settings."""
    sources = sorted({source for folder in folders for source in folder.glob("*.py")})
    # The compiler's settings are included, so that slow code compiled for debugging is not used in later runs.
    compiler = numba.__version__, numba.config.BOUNDSCHECK, numba.config.OPT, numba.config.DEBUGINFO_DEFAULT
    # A program that is bundled as an executable has no source files, so the executable's modification time is hashed.
    executable_time = None if sources else Path(sys.executable).stat().st_mtime_ns
    settings = repr((compiler, executable_time)).encode()
    contents = b"".join(map(Path.read_bytes, sources))
    return hashlib.sha256(settings + contents).digest()


class _Files(IndexDataCacheFile):
    """Stores the code for each signature (list of argument types) in a file of its own, which is replaced atomically.

    Each file has a checksum, because damaged machine code would crash the process.
    """

    def _name(self, key: tuple[Any, ...]) -> str:
        signature_and_processor = repr(key[:2]).encode()
        # `[:-4]` removes ".nbi" from the name of Numba's index. ".nbc" is Numba's ending for a file of code.
        return f"{self._index_name[:-4]}.{hashlib.sha256(signature_and_processor).hexdigest()[:16]}.nbc"

    def _checksum(self, code: bytes) -> bytes:
        """The checksum of `code`. It includes the stamp, so stale code fails the check too."""
        return hashlib.sha256(self._source_stamp + code).digest()

    def load(self, key: tuple[Any, ...]) -> Any:
        checksum, code = self._load_data(self._name(key))
        return pickle.loads(code) if checksum == self._checksum(code) else None

    def save(self, key: tuple[Any, ...], data: Any) -> None:
        code = self._dump(data)
        self._save_data(self._name(key), (self._checksum(code), code))


class _Cache(FunctionCache):
    """A cache that ignores its own errors. A missing file or a full disk only means compiling again."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        parents = Path(function.__code__.co_filename).parents
        own_folder = parents[0]
        package = parents[function.__module__.count(".") - 1]  # the folder of the top-level package
        stamp = _stamp(own_folder, package / "kernels", Path(__file__).parent)
        self._cache_file = _Files(self._cache_path, self._impl.filename_base, stamp)

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        with contextlib.suppress(Exception):
            return self._load_overload(signature, target_context)
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with contextlib.suppress(Exception):
            super().save_overload(signature, compiled)


def keep_on_disk(dispatcher: Any) -> None:
    """Make a function that Numba compiles use this disk cache."""
    dispatcher._cache = _Cache(dispatcher.py_func)
