"""Parsing the parameters of a spec, and passing them to functions.

A spec is text that names an agent. In the spec "minimax:depth=3,epsilon=0.1", the parameters follow the colon.
"""

import contextlib
from collections.abc import Callable
from typing import Any

from ..plumbing.signatures import signature_of
from .protocols import name_of

_NO_VALUE = object()  # the value of an item that has no "="


def split_items(parameter_text: str) -> list[str]:
    """Split a list of parameters, so that "depth=3, epsilon=0.1" gives ["depth=3", "epsilon=0.1"]."""
    return [item.strip() for item in parameter_text.split(",") if item.strip()]


class Parameters:
    """The parameters of one spec.

    Making an agent may take several functions, which are passed to `call` in turn. Each parameter goes to the first of
    those functions that has an argument with the same name.

    In the error messages, "it" is the agent.
    """

    def __init__(self, items: list[str], keywords: dict[str, Any], seed: int | None) -> None:
        self.seed = seed
        # The parameters that are not yet taken. For example, "Depth=3" is stored as {"depth": ("Depth", 3)}.
        self.unused: dict[str, tuple[str, Any]] = {}
        self._used: dict[str, Any] = {}
        self._known: list[str] = []  # every name that a function has asked for, to list in an error
        for key, value in [*map(_parse_item, items), *keywords.items()]:
            if key.lower() in self.unused:
                raise ValueError(f"it is given {key.lower()} twice: keep one")
            self.unused[key.lower()] = key, value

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
        # A seed of None is passed only if the function has no default seed of its own.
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
            if name.lower() not in self.unused:
                continue
            _, value = self.unused[name.lower()]
            # An item without a value stays in `unused`, so that `refuse_the_rest` reports it.
            if value is not _NO_VALUE:
                taken[name] = value
                del self.unused[name.lower()]
        self._used |= taken
        return taken

    def settings(self) -> list[str]:
        """The parameters that were taken, as the "key=value" items of a spec."""
        settings = []
        for key, value in self._used.items():
            if not callable(value):
                settings.append(f"{key}={value}")
            elif key == "heuristic":
                # A heuristic is the only function that is listed. The settings become part of the agent's name, and
                # without its heuristic, this agent would have the same name as the built-in minimax.
                function = getattr(value, "func", value)  # unwrap a `functools.partial`
                settings.append(f"{key}={name_of(function)}()")
        return settings

    def refuse_the_rest(self) -> None:
        """Raise ValueError if any parameter has not been taken."""
        if not self.unused:
            return
        key, _ = next(iter(self.unused.values()))
        known = dict.fromkeys(name.lower() for name in self._known)
        if key.lower() in known:
            raise ValueError(f"its parameter {key!r} needs a value: write {key}=VALUE")
        raise ValueError(f"it has no parameter {key!r}: write key=value with a key from {', '.join(known)}")


def _parse_item(item: str) -> tuple[str, Any]:
    key, equals, value = item.partition("=")
    return key.strip(), (_parse_value(value.strip()) if equals else _NO_VALUE)


def _parse_value(value: str) -> int | float | str:
    """Convert the text to an int, a float or a bool if possible. Whole numbers, even "3.0", become ints."""
    with contextlib.suppress(ValueError):
        return int(value)
    with contextlib.suppress(ValueError):
        number = float(value)
        return int(number) if number.is_integer() else number
    return {"true": True, "false": False}.get(value.lower(), value)
