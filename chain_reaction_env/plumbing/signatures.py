"""Reading and checking the parameters of functions."""

import functools
import inspect
import sys
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")


def signature_of(function: Callable[..., Any]) -> inspect.Signature:
    """Return the function's signature, even if its annotations use names that are imported only for type checkers."""
    if sys.version_info >= (3, 14):
        import annotationlib

        return inspect.signature(function, annotation_format=annotationlib.Format.FORWARDREF)
    return inspect.signature(function)


class UnknownArgument(TypeError, ValueError):
    """The error for an unknown keyword argument.

    TorchRL finds out whether an argument is accepted by passing it and looking for Python's usual TypeError. So this
    error is a TypeError too, and its message uses Python's words, "got an unexpected keyword argument".
    """


def listing_choices(function: Callable[Arguments, Returned]) -> Callable[Arguments, Returned]:
    """Decorate a function so that its error for an unknown keyword argument lists the valid keywords."""
    known = [name for name in signature_of(function).parameters if name != "self"]

    @functools.wraps(function)
    def checked(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Returned:
        for name in keywords:
            if name not in known:
                raise UnknownArgument(f"got an unexpected keyword argument {name!r}: choose from {', '.join(known)}")
        return function(*arguments, **keywords)

    return checked
