"""Spells an argument in a message as the user would write it, either in Python or on the command line."""

import contextlib
from collections.abc import Iterator

_on_the_command_line = False


@contextlib.contextmanager
def on_the_command_line() -> Iterator[None]:
    """Inside the block, messages use the command line's spelling of arguments."""
    global _on_the_command_line
    _on_the_command_line = True
    try:
        yield
    finally:
        _on_the_command_line = False


def in_callers_words(python: str, command: str) -> str:
    """Choose between two wordings: `command` while an `on_the_command_line` block is running, or else `python`."""
    return command if _on_the_command_line else python


def argument(name: str) -> str:
    """An argument's name as the user writes it: `move_seconds` in Python, or `--move-seconds` in a command."""
    return in_callers_words(f"`{name}`", "--" + name.replace("_", "-"))


def setting(name: str, value: object) -> str:
    """An argument with its value, as the user writes it.

    Examples are `resume=True` and `rules='paper-7x7'` in Python, or `--resume` and `--rules paper-7x7` in a command.
    """
    command = argument(name) if value is True else f"{argument(name)} {value}"
    return in_callers_words(f"{name}={value!r}", command)
