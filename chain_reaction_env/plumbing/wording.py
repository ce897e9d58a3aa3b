"""Naming an argument in a message as its reader would write it: in Python, or on the command line."""

import contextlib
from collections.abc import Iterator

_on_the_command_line = False


@contextlib.contextmanager
def on_the_command_line() -> Iterator[None]:
    global _on_the_command_line
    _on_the_command_line = True
    try:
        yield
    finally:
        _on_the_command_line = False


def in_callers_words(python: str, command: str) -> str:
    return command if _on_the_command_line else python


def argument(name: str) -> str:
    """Such as `move_seconds`, or --move-seconds."""
    return in_callers_words(f"`{name}`", "--" + name.replace("_", "-"))


def setting(name: str, value: object) -> str:
    """Such as resume=True and rules='paper-7x7', or --resume and --rules paper-7x7."""
    command = argument(name) if value is True else f"{argument(name)} {value}"
    return in_callers_words(f"{name}={value!r}", command)
