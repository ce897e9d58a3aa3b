"""The first run on a board compiles for many seconds, which Ctrl-C should not have to wait for."""

import contextlib

from numba.core import event

from chain_reaction_env.plumbing.threads import heartbeat


class _Heartbeat(event.Listener):
    def on_start(self, _: event.Event) -> None:
        pass

    def on_end(self, _: event.Event) -> None:
        heartbeat()


def heartbeats_while_compiling() -> contextlib.AbstractContextManager[None]:
    """Work that is `stoppable` can then be stopped after each of the compiler's passes."""
    return event.install_listener("numba:run_pass", _Heartbeat())
