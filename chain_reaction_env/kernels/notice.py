"""Tells the user when compilation takes long, and pauses Python's garbage collector during compilation."""

import gc
import math
import sys
import time
from typing import Any

from numba.core import event

_PATIENCE = 2  # seconds of compiling before the notice is printed
# Compilations that follow each other closely form a burst, which gets at most one notice.
_LULL = 10  # a pause of more than this many seconds ends a burst
_PARTS = {  # for each module's name, the words that the notice uses for that module's code
    "episodes": "the environment",
    "features": "the features",
    "minimax": "minimax",
    "paranoid": "the search for three or more players",
    "search": "the search",
    "selfplay": "the trainer",
    "solver": "the solver",
    "compiled": "the network",
}


class Notice(event.Listener):
    """A listener that Numba calls before and after it compiles a function, from one thread at a time.

    It is not called for functions that are loaded from the disk cache.
    """

    def __init__(self) -> None:
        self.part: str | None = None  # the notice's words for the code that is being compiled now
        self._depth = 0  # compilations nest, because compiling a function also compiles its callees
        self._gc_was_on = False  # whether the garbage collector was on before the compilation began
        self._has_told = False  # whether the notice has been printed in this burst
        self._seconds = 0.0  # the time spent on compiling in this burst
        self._last_event_time = -math.inf  # when a compilation most recently started or ended

    def on_start(self, started: Any) -> None:
        module = started.data["dispatcher"].py_func.__module__ or ""
        if self._depth:  # Numba is compiling a callee of one of this project's functions
            self._depth += 1
        elif module.startswith("chain_reaction_"):  # other projects' compilations are ignored
            self._depth = 1
            self._begin(_PARTS.get(module.rpartition(".")[2], "the game"))

    def on_end(self, _: Any) -> None:
        if not self._depth:
            return
        self._depth -= 1
        self._seconds += time.monotonic() - self._last_event_time
        self._last_event_time = time.monotonic()
        if self._seconds > _PATIENCE and not self._has_told:
            self._has_told = True
            print(f"chain-reaction: {sentence(self.part)}", file=sys.stderr, flush=True)
        if not self._depth:
            self.part = None
            if self._gc_was_on:
                gc.enable()

    def _begin(self, part: str) -> None:
        if time.monotonic() - self._last_event_time > _LULL:
            self._seconds = 0
            self._has_told = False
        self._last_event_time = time.monotonic()
        self.part = part
        self._gc_was_on = gc.isenabled()
        gc.disable()  # if left on, the collector would scan all of the program's objects again and again


def sentence(part: str | None) -> str:
    return f"compiling {part} for this machine. This happens once, and is then kept on disk."


notice = Notice()
event.register("numba:compile", notice)
