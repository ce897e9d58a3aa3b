"""The decorators that compile kernels.

A kernel is a compiled function that Python calls. A routine is a compiled function that only compiled code calls.

The decorators use three of Numba's undocumented options. `_nrt=False` stops Numba from counting references to each
array that is passed to a function. That counting takes longer than playing a move. `no_cpython_wrapper` and
`no_cfunc_wrapper` leave out entry points that nothing calls, which shortens compilation. `cache.py` lists the private
names of Numba that the disk cache uses.
"""

import contextlib
import functools
import inspect
import threading
from collections.abc import Callable, Iterator
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.extending import overload, typeof_impl

from . import notice  # noqa: F401 - importing it registers its listener

Function = TypeVar("Function", bound=Callable[..., Any])

# Numba compiles a routine again for each new type of argument. Each literal, such as 0 or 1, counts as a separate type,
# and so do int8, int16 and the like. Passing `integer(x)`, which is always an int64, avoids the extra compilations.
integer: Callable[[Any], int] = np.int64  # type: ignore[assignment]

# Kernels allocate no arrays, so they need no reference counting. NumPy's error model omits checks for division by zero.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_SWITCHING = threading.RLock()  # lets only one thread at a time change Numba's DISABLE_JIT setting


@contextlib.contextmanager
def _jit_enabled() -> Iterator[None]:
    """Ignore NUMBA_DISABLE_JIT inside the block.

    Users set that variable to debug their own code, but our kernels work only when they are compiled.
    """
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
    """Compile a function that Python calls.

    The kernel releases Python's global interpreter lock (GIL) while it runs, and is cached on disk if possible.
    """
    compiled = _compiled(function, nogil=True)
    if numba.config.DISABLE_JIT:
        # Numba compiles the kernel later, at its first call, so the setting must be ignored then too.
        with_jit_enabled = _jit_enabled()  # this context manager also works as a decorator
        compiled.compile = with_jit_enabled(compiled.compile)
    with contextlib.suppress(Exception):  # there may be no writable folder, or Numba's internals may have changed
        from .cache import keep_on_disk

        keep_on_disk(compiled)
    return compiled


def routine(function: Function) -> Function:
    """Compile a function that only compiled code calls.

    A recursive routine must call itself with exactly the types that it was given, so wrap literals in `integer`.
    """
    return _compiled(function, no_cpython_wrapper=True)


def inlined(function: Function) -> Function:
    """Compile a small routine into each of its callers."""
    return _compiled(function, no_cpython_wrapper=True, forceinline=True)


def pasted(function: Function) -> Function:
    """Like `inlined`, but the routine gets no machine code of its own.

    With `inlined`, Numba copies the routine into its callers, but also compiles a standalone version. That is wasteful
    for a large routine, because the standalone version holds its own copy of everything that the routine calls.
    """
    return _compiled(function, inline="always")


class _Portable:
    """A Python function that compiled code sees as an `inlined` routine.

    Numba's own `register_jitable` does the same, but compiles the function again for each kind of caller.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self.compiled = inlined(function)

    def __call__(self, *arguments: Any) -> Any:
        return self.function(*arguments)


@typeof_impl.register(_Portable)
def _type_of_portable(value: _Portable, context: Any) -> Any:
    return typeof_impl(value.compiled, context)


def portable(function: Function) -> Function:
    """Like `inlined`, but the routine also stays a Python function, so that JAX can trace it.

    JAX cannot trace an `if` whose condition depends on the position, so the routine must not contain one.
    """
    return cast(Function, functools.update_wrapper(_Portable(function), function))


def specialised(compiled: Function, *arguments: Any) -> Function:
    """The version of a kernel for the exact types of `arguments`.

    Calling this version saves the microsecond that Numba takes to work out the types. It checks no types, so only code
    that builds all the arguments itself may use it. A plain tuple may be passed in place of a named tuple.
    """
    return compiled.compile(tuple(map(numba.typeof, arguments)))  # type: ignore[attr-defined]


def type_has(field: str) -> Callable[[Any], bool]:
    """Make a function that says whether a record (a row of a structured array) has this field.

    In compiled code the answer is a constant, since it follows from the record's type. Under JAX, the record is an
    ordinary Python object, so the function returns the attribute of that name, which must be True or False.
    """

    def has_field(record: Any) -> bool:
        return getattr(record, field)

    def for_type(record: Any) -> Callable[[Any], bool]:
        answer = field in record.fields
        return lambda record: answer

    overload(has_field, jit_options={"forceinline": True, **_OPTIONS}, strict=False)(for_type)
    return has_field


def by_type(choose: Callable[..., Callable[..., Any]]) -> Callable[..., Any]:
    """Make a routine whose implementation depends on the types of its arguments.

    During compilation, `choose` is called with Numba's types of the arguments, and returns the routine to use.
    """

    def placeholder(*arguments: Any) -> Any:
        raise NotImplementedError("only compiled code can call this")

    options = {"forceinline": True, **_OPTIONS}
    # `overload` needs a plain Python function, so `unwrap` strips any compiling decorator from the chosen routine.
    overload(placeholder, jit_options=options, strict=False)(lambda *kinds: inspect.unwrap(choose(*kinds)))
    return placeholder
