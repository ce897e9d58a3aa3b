"""The decorators that compile kernels.

They use three of Numba's undocumented options. Without `_nrt=False` each array that is passed on is reference
counted, which takes longer than a move does. `no_cpython_wrapper` and `no_cfunc_wrapper` leave out entry points that
nothing calls, and so shorten compiling. `cache.py` lists the private names of the disk cache.
"""

import contextlib
import inspect
import threading
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numba
import numpy as np
from numba.extending import overload, register_jitable

from . import notice  # noqa: F401 - it listens from here on

Function = TypeVar("Function", bound=Callable[..., Any])

# Numba compiles a routine anew for each literal or narrow integer that it is passed. This makes a plain one.
integer: Callable[[Any], int] = np.int64  # type: ignore[assignment]

# Kernels allocate nothing, so they can do without reference counting and checks for division by zero.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_SWITCHING = threading.RLock()


@contextlib.contextmanager
def _jit_enabled() -> Iterator[None]:
    """Users set NUMBA_DISABLE_JIT to debug their own code. Ours exists only compiled."""
    with _SWITCHING:
        disabled = numba.config.DISABLE_JIT
        numba.config.DISABLE_JIT = 0
        try:
            yield
        finally:
            numba.config.DISABLE_JIT = disabled


def _compiled(function: Callable[..., Any], **options: bool | str) -> Any:
    with _jit_enabled():
        return numba.njit(**options, **_OPTIONS)(function)


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It runs without the GIL, and is cached on disk if it can be."""
    compiled = _compiled(function, nogil=True)
    if numba.config.DISABLE_JIT:
        compiled.compile = _jit_enabled()(compiled.compile)
    with contextlib.suppress(Exception):  # no folder is writable, or Numba has changed inside
        from .cache import keep_on_disk

        keep_on_disk(compiled)
    return compiled


def routine(function: Function) -> Function:
    """Compile a function that only compiled code calls.

    A recursive one must call itself with the very types it was given: wrap literals in `integer`.
    """
    return _compiled(function, no_cpython_wrapper=True)


def inlined(function: Function) -> Function:
    """Compile a small routine into each of its callers."""
    return _compiled(function, no_cpython_wrapper=True, forceinline=True)


def pasted(function: Function) -> Function:
    """An `inlined` routine with no machine code of its own, which would hold a new copy of all that it calls."""
    return _compiled(function, inline="always")


def portable(function: Function) -> Function:
    """An `inlined` routine that stays a Python function too, so that JAX can trace it. It may not branch on cells."""
    return register_jitable(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function)


def specialised(compiled: Function, *arguments: Any) -> Function:
    """A kernel for arguments of exactly these types. It saves the microsecond that Numba takes to look at them.

    It checks nothing, so only code that makes all its own arguments may use it. A plain tuple will do for a
    named one.
    """
    return compiled.compile(tuple(map(numba.typeof, arguments)))  # type: ignore[attr-defined]


def type_has(field: str) -> Callable[[Any], bool]:
    """A function that says whether a record has this field, which the compiler knows. JAX's stand-ins hold a bool."""

    def has_field(record: Any) -> bool:
        return getattr(record, field)

    def for_type(record: Any) -> Callable[[Any], bool]:
        answer = field in record.fields
        return lambda record: answer

    overload(has_field, jit_options={"forceinline": True, **_OPTIONS}, strict=False)(for_type)
    return has_field


def by_type(choose: Callable[..., Callable[..., Any]]) -> Callable[..., Any]:
    """A routine that is whichever other one `choose` picks, given Numba's types of the arguments."""

    def placeholder(*arguments: Any) -> Any:
        raise NotImplementedError("only compiled code can call this")

    options = {"forceinline": True, **_OPTIONS}
    overload(placeholder, jit_options=options, strict=False)(lambda *kinds: inspect.unwrap(choose(*kinds)))
    return placeholder
