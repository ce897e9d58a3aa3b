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
    """The first of either only sets the event, so that work is never saved half made. A Ctrl-C after that acts."""
    pressed = threading.Event()

    def note(*_: object) -> None:
        pressed.set()
        signal.signal(signal.SIGINT, signal.default_int_handler)

    with _handling(note, *_SIGNALS):
        yield pressed
