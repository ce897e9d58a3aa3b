"""Ctrl-C, and SIGTERM, which job schedulers and containers send before they kill."""

import contextlib
import signal
import threading
from collections.abc import Callable, Iterator
from typing import Any

from numba.core import event

from chain_reaction_env.plumbing.threads import heartbeat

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


class _HeartbeatWhileCompiling(event.Listener):
    """The first run on a board compiles for many seconds, which Ctrl-C should not have to wait for."""

    def on_start(self, _: event.Event) -> None:
        pass

    def on_end(self, _: event.Event) -> None:
        heartbeat()


@contextlib.contextmanager
def deferred_interrupt() -> Iterator[threading.Event]:
    """The first of either only sets the event, so that work is never saved half made. A Ctrl-C after that acts."""
    pressed = threading.Event()

    def note(*_: object) -> None:
        pressed.set()
        signal.signal(signal.SIGINT, signal.default_int_handler)

    with _handling(note, *_SIGNALS), event.install_listener("numba:run_pass", _HeartbeatWhileCompiling()):
        yield pressed
