"""Letting Ctrl-C interrupt compilation, which takes many seconds in the first run on a board."""

import contextlib

from numba.core import event

from chain_reaction_env.plumbing.threads import check_for_stop


class _CheckAfterEachPass(event.Listener):
    def on_start(self, _: event.Event) -> None:
        pass

    def on_end(self, _: event.Event) -> None:
        check_for_stop()


def stoppable_compilation() -> contextlib.AbstractContextManager[None]:
    """A context in which compilation can be stopped between two of Numba's passes.

    After each pass, `check_for_stop` raises Stopped if this thread has been told to stop (see `threads.stoppable`).
    """
    return event.install_listener("numba:run_pass", _CheckAfterEachPass())
