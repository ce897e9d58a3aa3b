"""The parameters of a spec, such as "depth=3,epsilon=0.1", and handing them to the functions that take them."""

import contextlib
from collections.abc import Callable
from typing import Any

from ..plumbing.signatures import signature_of
from .protocols import name_of

_NO_VALUE = object()  # of an item that has no "="


def split_items(listed: str) -> list[str]:
    """ "depth=3, epsilon=0.1" gives ["depth=3", "epsilon=0.1"]."""
    return [item.strip() for item in listed.split(",") if item.strip()]


class Parameters:
    """One spec's parameters. Each is taken by the first function that has an argument of its name."""

    def __init__(self, items: list[str], keywords: dict[str, Any], seed: int | None) -> None:
        self.seed = seed
        self.left: dict[str, tuple[str, Any]] = {}  # by the key in lower case: the key as written, and the value
        self._used: dict[str, Any] = {}
        self._known: list[str] = []  # the names that any function would have taken
        for key, value in [*map(_parsed, items), *keywords.items()]:
            if key.lower() in self.left:
                raise ValueError(f"it is given {key.lower()} twice: keep one")
            self.left[key.lower()] = key, value

    def call(self, function: Callable[..., Any]) -> Any:
        """Call `function` with the parameters that it takes, and with the seed if it takes one."""
        names = []
        required = []
        for parameter in signature_of(function).parameters.values():
            if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
                continue
            names.append(parameter.name)
            if parameter.default is parameter.empty:
                required.append(parameter.name)

        arguments = self.take([name for name in names if name != "seed"])
        if "seed" in required or ("seed" in names and self.seed is not None):
            arguments["seed"] = self.seed
        for name in required:
            if name not in arguments:
                raise ValueError(f"it needs a value for {name}: add {name}=... to its spec")
        return function(**arguments)

    def take(self, names: list[str]) -> dict[str, Any]:
        """Remove and return the parameters that have these names."""
        self._known += names
        taken = {}
        for name in names:
            _, value = self.left.get(name.lower(), (name, _NO_VALUE))
            if value is not _NO_VALUE:
                taken[name] = value
                del self.left[name.lower()]
        self._used |= taken
        return taken

    def settings(self) -> list[str]:
        """The parameters that were taken, as a spec lists them."""
        settings = []
        for key, value in self._used.items():
            if not callable(value):
                settings.append(f"{key}={value}")
            elif key == "heuristic":  # without it, the agent would pass for the paper's
                function = getattr(value, "func", value)  # of a partial
                settings.append(f"{key}={name_of(function)}()")
        return settings

    def refuse_the_rest(self) -> None:
        if not self.left:
            return
        key, _ = next(iter(self.left.values()))
        known = ", ".join(dict.fromkeys(name.lower() for name in self._known))
        raise ValueError(f"it has no parameter {key!r}: write key=value with a key from {known}")


def _parsed(item: str) -> tuple[str, Any]:
    key, equals, value = item.partition("=")
    return key.strip(), _typed(value.strip()) if equals else _NO_VALUE


def _typed(value: str) -> int | float | str:
    with contextlib.suppress(ValueError):
        return int(value)
    with contextlib.suppress(ValueError):
        number = float(value)
        return int(number) if number.is_integer() else number
    return {"true": True, "false": False}.get(value.lower(), value)
