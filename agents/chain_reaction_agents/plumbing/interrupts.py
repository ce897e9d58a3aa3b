"""Handling Ctrl-C and SIGTERM. Job schedulers and containers send SIGTERM before they kill a process."""

import contextlib
import signal
import threading
from collections.abc import Callable, Iterator
from typing import Any

_SIGNALS = signal.SIGINT, signal.SIGTERM


@contextlib.contextmanager
def _use_handler(handler: Callable[..., Any], *signals: signal.Signals) -> Iterator[None]:
    """Use `handler` for the signals within this context. This has an effect only on the main thread."""
    on_main_thread = threading.current_thread() is threading.main_thread()
    # `signal.signal` installs the new handler, and returns the earlier one.
    previous = {number: signal.signal(number, handler) for number in signals if on_main_thread}
    try:
        yield
    finally:
        for number, earlier_handler in previous.items():
            signal.signal(number, earlier_handler)


def sigterm_as_ctrl_c() -> contextlib.AbstractContextManager[None]:
    """A context in which SIGTERM raises KeyboardInterrupt, as Ctrl-C does."""
    return _use_handler(signal.default_int_handler, signal.SIGTERM)


@contextlib.contextmanager
def deferred_interrupt() -> Iterator[threading.Event]:
    """Defer Ctrl-C and SIGTERM, so that work is never saved in a half-finished state.

    The first signal only sets the yielded event. Any Ctrl-C after that interrupts at once. If the program has installed
    its own handler for a deferred signal, that handler is called when the `with` block ends.
    """
    pressed = threading.Event()
    received = []

    def defer(number: int, _: object) -> None:
        received.append(number)
        pressed.set()
        signal.signal(signal.SIGINT, signal.default_int_handler)

    try:
        with _use_handler(defer, *_SIGNALS):
            yield pressed
    finally:
        for number in dict.fromkeys(received):  # each signal once, in the order of arrival
            handler = signal.getsignal(number)
            has_custom_handler = callable(handler) and handler is not signal.default_int_handler
            if has_custom_handler:
                signal.raise_signal(number)
