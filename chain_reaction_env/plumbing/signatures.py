"""Reading and checking the parameters of functions."""

import functools
import inspect
import sys
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")


def signature_of(function: Callable[..., Any]) -> inspect.Signature:
    """Its annotations are not evaluated, since they may name what only a type checker imports."""
    if sys.version_info >= (3, 14):
        import annotationlib

        return inspect.signature(function, annotation_format=annotationlib.Format.FORWARDREF)
    return inspect.signature(function)


class UnknownArgument(TypeError, ValueError):
    """A TypeError in Python's own words, since TorchRL probes for arguments by those."""


def listing_choices(function: Callable[Arguments, Returned]) -> Callable[Arguments, Returned]:
    """Makes the error for a wrong keyword list the right ones."""
    known = [name for name in signature_of(function).parameters if name != "self"]

    @functools.wraps(function)
    def checked(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Returned:
        for name in keywords:
            if name not in known:
                raise UnknownArgument(f"got an unexpected keyword argument {name!r}: choose from {', '.join(known)}")
        return function(*arguments, **keywords)

    return checked
