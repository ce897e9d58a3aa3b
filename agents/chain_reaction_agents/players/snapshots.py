"""Copying a user's function together with its variables, so that later changes to them do not affect an agent."""

import copy
import functools
import inspect
import numbers
import site
import sysconfig
import types
from collections.abc import Callable, Iterator
from typing import Any

import numba
import numpy as np

from chain_reaction_env.plumbing.signatures import signature_of

Function = Callable[..., Any]
# The folders of the standard library and of installed packages.
_INSTALLED = sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()


def frozen_copy(function: Function) -> Function:
    """Copy `function`, together with the arrays, lists and dictionaries that it and its helpers read."""
    return _Copier(function).copy_of(function)


def copy_for_numba(function: Function, arguments: int) -> tuple[Function, tuple[Any, ...]]:
    """Copy `function` and its helpers as `frozen_copy` does, and prepare the copies for Numba.

    Return the copy, and the values of the extra parameters. `arguments` is the number of ordinary parameters, and any
    after those are extra. Their values come from their defaults, or from the keywords of a `functools.partial`. For
    example, with `def f(board, mass, weight=3)` and `arguments=2`, `weight` is extra and the values are `(3,)`.
    """
    keywords = {}
    if isinstance(function, functools.partial) and not function.args:
        keywords = function.keywords
        function = function.func
    # The numbers 0, 1 and so on stand in for the ordinary arguments.
    bound = signature_of(function).bind(*range(arguments), **keywords)
    bound.apply_defaults()
    copier = _NumbaCopier(function)
    extra_values = list(bound.arguments.values())[arguments:]
    return copier.copy_of(function), tuple(map(copier.copy_of, extra_values))


def plain_function(function: Any) -> Any:
    """Return the plain Python function inside a partial, a method, a callable object or a Numba function."""
    while isinstance(function, functools.partial):
        function = function.func
    function = getattr(function, "py_func", function)  # a Numba function
    if not inspect.isroutine(function):  # a callable object
        function = type(function).__call__
    return getattr(function, "__func__", function)  # a method


class _Copier:
    """Copies a function and, recursively, the helpers and data that it refers to. Library functions are not copied."""

    def __init__(self, function: Function) -> None:
        self._users_package = _package_of(plain_function(function))  # it never counts as a library
        self._functions: dict[Function, Function] = {}  # the copy of each function that has been met so far

    def copy_of(self, value: Any) -> Any:
        if numba.extending.is_jitted(value):
            value = value.py_func  # undo the user's `njit`, so that `_NumbaCopier` can compile with bounds checks
        if isinstance(value, functools.partial):
            keywords = {name: self.copy_of(argument) for name, argument in value.keywords.items()}
            return functools.partial(self.copy_of(value.func), *map(self.copy_of, value.args), **keywords)
        if isinstance(value, types.FunctionType) and not self._is_of_a_library(value):
            return self._functions.get(value) or self._copy_of_function(value)
        return self._copy_of_data(value)

    def _copy_of_data(self, value: Any) -> Any:
        if type(value) in (list, tuple):
            return type(value)(map(self.copy_of, value))
        if type(value) is dict:
            return {key: self.copy_of(item) for key, item in value.items()}
        return copy.copy(value) if isinstance(value, np.ndarray | set) else value

    def _finish_copy(self, function: Function) -> Function:
        """A hook that lets a subclass transform each copied function."""
        return function

    def _is_of_a_library(self, function: Function) -> bool:
        """Whether the function is from an installed package other than the user's.

        Such functions must not be copied. For example, Numba has its own `np.ones`, and would not recognise a copy.
        """
        is_installed = function.__code__.co_filename.startswith(_INSTALLED)
        return is_installed and _package_of(function) != self._users_package

    def _copy_of_function(self, function: Any) -> Function:
        # The copy gets its own globals and closure variables, which are filled in below.
        old_globals = function.__globals__
        new_globals = {key: old_globals[key] for key in ("__name__", "__builtins__") if key in old_globals}
        new_closure = tuple(types.CellType() for _ in function.__closure__ or ())
        new_function = types.FunctionType(function.__code__, new_globals, function.__name__, closure=new_closure)
        new_function.__defaults__ = self.copy_of(function.__defaults__)
        if function.__kwdefaults__ is not None:
            new_function.__kwdefaults__ = dict(function.__kwdefaults__)
        # Record the copy before copying its variables, since a recursive function refers to itself.
        self._functions[function] = self._finish_copy(new_function)
        globals_used = set(_names_used(function.__code__)) & old_globals.keys()
        for name in globals_used:
            new_globals[name] = self.copy_of(old_globals[name])
        for variable, original in zip(new_closure, function.__closure__ or (), strict=True):
            variable.cell_contents = self.copy_of(original.cell_contents)
        return self._functions[function]


class _NumbaCopier(_Copier):
    """A copier whose results Numba can compile.

    Numba cannot read a global list or dictionary, so a list becomes a tuple, and a dictionary becomes a NumPy record.
    """

    def _copy_of_data(self, value: Any) -> Any:
        if type(value) in (list, tuple):
            # Numba can index a tuple only if all its items have the same type, so mixed numbers all become floats.
            if _are_numbers(value) and len(set(map(type, value))) > 1:
                return tuple(map(float, value))
            return tuple(map(self.copy_of, value))
        if type(value) is dict and value and _are_numbers(value.values()) and all(type(key) is str for key in value):
            fields = [(key, np.asarray(number).dtype) for key, number in value.items()]
            [record] = np.array([tuple(value.values())], fields)
            return record
        return super()._copy_of_data(value)

    def _finish_copy(self, function: Function) -> Function:
        # Numba's own `abs` takes no arrays, so use NumPy's. If the user has defined an `abs`, `_copy_of_function`
        # overwrites this entry with it later.
        function.__globals__["abs"] = np.abs
        return numba.njit(boundscheck=True, no_cpython_wrapper=True, no_cfunc_wrapper=True)(function)


def _are_numbers(values: Any) -> bool:
    return all(isinstance(value, numbers.Real) for value in values)


def _package_of(function: Function) -> str:
    return (getattr(function, "__module__", None) or "").partition(".")[0]


def _names_used(code: types.CodeType) -> Iterator[str]:
    """Yield the global and attribute names that the code uses, including those in its nested functions."""
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, types.CodeType):
            yield from _names_used(inner)
