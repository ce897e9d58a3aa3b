"""Checks of users' arguments, so that every mistake is reported in the same way."""

import importlib.util
import numbers
from collections.abc import Collection
from typing import Any, TypeVar

Choice = TypeVar("Choice")

_EXTRAS = {
    "plot": ("matplotlib",),
    "train": ("torch", "stable_baselines3", "sb3_contrib", "tensorboard", "matplotlib"),
    "pettingzoo": ("pettingzoo",),
    "openspiel": ("pyspiel",),
    "jax": ("jax", "pgx"),
    "web": ("starlette", "uvicorn", "pydantic"),
    "cluster": ("distributed",),
}


def one_of(name: str, value: Any, choices: Collection[Choice]) -> Choice:
    """The choice that `value` names, whatever its letter case and surrounding spaces."""
    cleaned = value.strip().lower() if isinstance(value, str) else value
    for choice in choices:
        if cleaned == (choice.lower() if isinstance(choice, str) else choice):
            return choice
    raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")


def whole(name: str, value: Any, low: int, high: int) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or not low <= int(value) <= high:
        raise ValueError(f"{name} must be a whole number from {low:,} to {high:,}, not {value!r}")
    return int(value)


def positive(name: str, value: Any, high: float) -> float:
    if not isinstance(value, numbers.Real) or not 0 < float(value) <= high:
        raise ValueError(f"{name} must be a number above 0 and at most {high:,g}, not {value!r}")
    return float(value)


def within(name: str, value: Any, low: float, high: float) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not low <= float(value) <= high:
        raise ValueError(f"{name} must be a number from {low:,g} to {high:,g}, not {value!r}")
    return float(value)


def valid_seed(seed: Any) -> int:
    return whole("seed", seed, 0, 2**64 - 1)


def has_extra(extra: str) -> bool:
    return all(map(importlib.util.find_spec, _EXTRAS[extra]))


def require_extra(extra: str) -> None:
    """Raise ImportError with the install command unless the extra is installed."""
    if not has_extra(extra):
        raise ImportError(f"this needs the '{extra}' extra: pip install \"chain-reaction-env[{extra}]\"")
