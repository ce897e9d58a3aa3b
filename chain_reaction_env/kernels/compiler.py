"""How functions are compiled and cached: all of the project's knowledge of Numba's cache.

Numba stamps a cached function with its own file alone, so a change in a callee leaves it stale. Here the
stamp covers the function's folder and this one. Compiled code may therefore use only what those two hold.
"""

import contextlib
import functools
import hashlib
import pickle
import secrets
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numba
import numpy as np
from numba.core.bytecode import FunctionIdentity
from numba.core.caching import FunctionCache, IndexDataCacheFile

Function = TypeVar("Function", bound=Callable[..., Any])

# Numba compiles a routine anew for each literal or narrow integer that it is passed. This makes a plain one.
integer: Callable[[Any], int] = np.int64  # type: ignore[assignment]

# Symbols are named after per-process counters, so two processes can cache the narrow and the wide form of
# a kernel under one name, and a third would call the wrong one. Random numbers cannot clash.
FunctionIdentity._unique_ids = iter(lambda: secrets.randbits(48), None)

# Kernels allocate nothing, so they can do without reference counting and checks for division by zero.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


@functools.cache
def _stamp(folder: Path) -> str:
    sources = sorted({*folder.glob("*.py"), *Path(__file__).parent.glob("*.py")})
    return numba.__version__ + hashlib.sha256(b"".join(map(Path.read_bytes, sources))).hexdigest()


class _Files(IndexDataCacheFile):
    """One atomically replaced file a signature. With no shared index, concurrent writers cannot race."""

    def _name(self, key: tuple[Any, ...]) -> str:
        signature_and_processor = repr(key[:2]).encode()
        return f"{self._index_name[:-4]}.{hashlib.sha256(signature_and_processor).hexdigest()[:16]}.nbc"

    def load(self, key: tuple[Any, ...]) -> Any:
        with contextlib.suppress(OSError):
            stamp, code = self._load_data(self._name(key))
            if stamp == self._source_stamp:
                return pickle.loads(code)
        return None

    def save(self, key: tuple[Any, ...], data: Any) -> None:
        with contextlib.suppress(OSError):  # a full disk costs a compilation, not the run
            self._save_data(self._name(key), (self._source_stamp, self._dump(data)))


class _Cache(FunctionCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = _stamp(Path(function.__code__.co_filename).parent)
        self._cache_file = _Files(self._cache_path, self._impl.filename_base, stamp)

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        # The base class first imports all of Numba's implementations, which finished code has no use for.
        return self._load_overload(signature, target_context)


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It is cached on disk and runs without the GIL."""
    compiled = numba.njit(nogil=True, **_OPTIONS)(function)
    with contextlib.suppress(RuntimeError):  # no folder is writable: compile in every process
        compiled._cache = _Cache(function)
    return compiled


def routine(function: Function) -> Function:
    """Compile a function that only compiled code calls.

    A recursive one must call itself with the very types it was given: wrap literals in `integer`.
    """
    return numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function)


def inlined(function: Function) -> Function:
    """Compile a small routine into each of its callers."""
    return numba.njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function)
