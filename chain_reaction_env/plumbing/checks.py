"""Checks of users' arguments, so that every mistake is reported in the same way.

In each check, `name` is what the error message calls the argument.
"""

import importlib.util
import numbers
from collections.abc import Collection
from typing import Any, TypeVar

Choice = TypeVar("Choice")

# An extra is a group of optional dependencies. It counts as installed if all the modules listed here can be found.
_EXTRAS = {
    "plot": ("matplotlib",),
    "train": ("torch", "stable_baselines3", "sb3_contrib", "tensorboard", "matplotlib"),
    "pettingzoo": ("pettingzoo",),
    "openspiel": ("pyspiel",),
    "jax": ("jax", "pgx"),
    "web": ("starlette", "uvicorn", "pydantic"),
    "cluster": ("distributed",),
}


def one_of(name: str, value: Any, choices: Collection[Choice], alternative: str = "", reason: str = "") -> Choice:
    """Return the choice that `value` names, ignoring letter case and surrounding spaces, or raise ValueError.

    If the argument may also be something else, such as "a function", pass that as `alternative` for the error message.
    If the choices need explaining, pass a sentence as `reason`. It is added to the error message.
    """
    cleaned = value.strip().lower() if isinstance(value, str) else value
    for choice in choices:
        if cleaned == (choice.lower() if isinstance(choice, str) else choice):
            return choice
    allowed = f"one of {', '.join(map(repr, choices))}"
    if alternative:
        allowed = f"{alternative} or {allowed}"
    raise _refusal(f"{name} must be {allowed}, not {value!r}", reason)


def whole(name: str, value: Any, low: int, high: int, reason: str = "") -> int:
    """Check that `value` is a whole number from `low` to `high`, and return it as an int. A float like 1e3 passes.

    If the limits need explaining, pass a sentence as `reason`. It is added to the error message.
    """
    number = _plain(value)
    if not _is_number(number) or not low <= number <= high or number != int(number):
        raise _refusal(f"{name} must be a whole number from {low:,} to {high:,}, not {value!r}", reason)
    return int(number)


def positive(name: str, value: Any, high: float) -> float:
    """Check that `value` is a number above 0 and at most `high`, and return it as a float."""
    if not _is_number(_plain(value)) or not 0 < _plain(value) <= high:
        raise ValueError(f"{name} must be a number above 0 and at most {high:,g}, not {value!r}")
    return float(value)


def within(name: str, value: Any, low: float, high: float) -> float:
    """Check that `value` is a number from `low` to `high`, and return it as a float."""
    if not _is_number(_plain(value)) or not low <= _plain(value) <= high:
        raise ValueError(f"{name} must be a number from {low:,g} to {high:,g}, not {value!r}")
    return float(value)


def _refusal(message: str, reason: str) -> ValueError:
    return ValueError(f"{message}. {reason}" if reason else message)


def _plain(value: Any) -> Any:
    """Convert a NumPy, PyTorch or JAX scalar to a Python number. Other values are returned unchanged."""
    return value.item() if getattr(value, "shape", None) == () else value


def _is_number(value: Any) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool)


def valid_seed(seed: Any) -> int:
    return whole("seed", seed, 0, 2**64 - 1)


def has_extra(extra: str) -> bool:
    return all(map(importlib.util.find_spec, _EXTRAS[extra]))


def require_extra(extra: str) -> None:
    """Raise ImportError with the install command unless the extra is installed."""
    if not has_extra(extra):
        raise ImportError(f"this needs the '{extra}' extra: pip install \"chain-reaction-env[{extra}]\"")
