"""Ctrl-C, and SIGTERM, which job schedulers and containers send before they kill."""

import contextlib
import signal
import threading
from collections.abc import Callable, Iterator
from typing import Any

_SIGNALS = signal.SIGINT, signal.SIGTERM


@contextlib.contextmanager
def _handling(handler: Callable[..., Any], *signals: signal.Signals) -> Iterator[None]:
    on_main_thread = threading.current_thread() is threading.main_thread()
    previous = {each: signal.signal(each, handler) for each in signals if on_main_thread}
    try:
        yield
    finally:
        for each, earlier in previous.items():
            signal.signal(each, earlier)


def sigterm_as_ctrl_c() -> contextlib.AbstractContextManager[None]:
    return _handling(signal.default_int_handler, signal.SIGTERM)


@contextlib.contextmanager
def deferred_interrupt() -> Iterator[threading.Event]:
    """The first of either only sets the event, so that work is never saved half made. A Ctrl-C after that acts.

    If the caller has a handler of its own for that signal, it is called at the end, when the work is saved.
    """
    pressed = threading.Event()
    received = []

    def note(number: int, _: object) -> None:
        received.append(number)
        pressed.set()
        signal.signal(signal.SIGINT, signal.default_int_handler)

    try:
        with _handling(note, *_SIGNALS):
            yield pressed
    finally:
        for number in dict.fromkeys(received):
            handler = signal.getsignal(number)
            if callable(handler) and handler is not signal.default_int_handler:
                signal.raise_signal(number)
