"""An agent's `.py` file and the process that runs it. A new process is started whenever the previous one has gone.

In that process a `Host` (see host.py) holds the file's agents and answers requests. It knows each agent by a number.
"""

import contextlib
import hashlib
import math
import sys
import threading
import weakref
from collections.abc import Callable, Iterator
from typing import Any

import cloudpickle

from chain_reaction_env.agents.errors import AgentError
from chain_reaction_env.agents.sources import Source
from chain_reaction_env.plumbing.threads import Stopped, check_for_stop

from .guarded import Ended, Guarded, Limits

_HOST = f"{__package__}.host"


class FileChanged(ValueError):
    """The file has changed or gone since the agent was made from it."""


class AgentFile:
    """An agent's `.py` file, and the process that runs it.

    `source` names the file and the agent's parameters, and `keywords` holds any further parameters.

    A match that enforces limits, as in a tournament, passes `limits` and `seconds`. `limits` caps the memory and may
    name a log. With `limits`, tracebacks are logged and are left out of error messages. `seconds` is the time limit for
    each request other than a move.
    """

    _process: Guarded | None
    _close_process: Callable[[], object]  # set with each new process. It also runs if this object is garbage collected.

    def __init__(
        self, source: Source, keywords: dict[str, Any], limits: Limits | None = None, seconds: float = math.inf
    ) -> None:
        assert source.file
        # In a frozen program (one bundled into an executable), `sys.executable` is the program itself and not Python.
        if getattr(sys, "frozen", False):
            raise ValueError(f"a frozen program cannot run {source.name}: import it, and pass its agent")
        self.path = source.file.resolve()
        self.name = source.name
        self.parameter_text = source.parameter_text
        self.gives_heuristic_to = source.gives_heuristic_to
        self.keywords = cloudpickle.dumps(keywords)
        self.limits = limits
        self.seconds = seconds
        self.digest = self._digest_now()  # a hash of the file, to detect a change before a new process runs it
        self._init_without_process()

    @property
    def is_running(self) -> bool:
        return self._process is not None

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Hold the file's lock, since only one thread at a time may send requests."""
        while not self._lock.acquire(timeout=0.05):
            check_for_stop()  # raises Stopped if this thread has been told to stop
        try:
            yield
        finally:
            self._lock.release()

    def process(self) -> Guarded:
        """The process that runs the file, started if necessary. A new process holds none of the earlier agents."""
        if self._process and self._process.is_usable:
            return self._process
        if self._is_closed:
            raise Stopped  # this exception means that the work is no longer wanted, and blames no agent
        if not self.path.is_file() or self._digest_now() != self.digest:
            raise FileChanged(
                f"{self.path} has changed or gone since its agent was made: make the agent again, or resume the "
                "tournament. On a cluster, put the same folder at that path on every machine"
            )
        process = Guarded(_HOST, self.path.parent, self.limits)
        self._process = process
        self._close_process = weakref.finalize(self, process.close)
        try:
            self.call("load", self.path, self.name, self.parameter_text, self.keywords, self.gives_heuristic_to)
        except BaseException:
            self.end_process()
            raise
        return process

    def call(self, method: str, *arguments: Any) -> Any:
        """Call a method of `Host` in the file's process, and return its result."""
        result, took = self.timed_call(self.seconds, method, *arguments)
        if took == math.inf:  # the process was killed at the time limit
            raise AgentError(f"it took more than {self.seconds:g} s", "time")
        return result

    def timed_call(self, seconds: float, method: str, *arguments: Any) -> tuple[Any, float]:
        """Call a method of `Host`, and return its result and the time that it took.

        The time is infinite if the process was killed for taking more than `seconds`.
        """
        process = self._process
        if not process:
            raise Stopped
        # Each request also tells the `Host` which agents it may drop. The garbage collector may append to
        # `self.released` at any moment, so copying the list and then clearing it could lose an entry. Popping cannot.
        released = [self.released.pop() for _ in range(len(self.released))]
        is_timed = seconds < math.inf
        try:
            result, failure, took = process.call((released, is_timed, method, arguments), seconds)
        except Ended as ended:
            self.end_process()
            return self._after_ending(why=ended.args[0], status=process.status)
        if not failure:
            return result, took
        if self.limits and failure.trace not in self._logged_traces:
            self._logged_traces.add(failure.trace)
            self.call("log", failure.trace)
        raise failure.error(with_trace=not self.limits)

    def end_process(self) -> None:
        if self._process:
            self._process = None
            self._close_process()

    def close(self) -> None:
        """End the process permanently. Any thread may call this."""
        self._is_closed = True
        self.end_process()

    def _after_ending(self, why: str, status: int | None) -> tuple[None, float]:
        """Handle a process that ended during a call. Return an infinite time for a timeout, and otherwise raise."""
        if why == "closed":
            raise Stopped from None  # the match is ending, and the agent is not at fault
        if why == "time":
            return None, math.inf
        if why == "memory" and self.limits:
            raise AgentError(f"agent {self.name!r} used more than {self.limits.megabytes:,g} MB", why) from None
        raise AgentError(f"agent {self.name!r} ended with status {status}", why) from None

    def _digest_now(self) -> bytes:
        return hashlib.sha256(self.path.read_bytes()).digest()

    def _init_without_process(self) -> None:
        self._lock = threading.RLock()
        self._is_closed = False
        self._process = None
        self._logged_traces = {""}  # "" is included so that an empty traceback is never logged
        # The numbers of the agents that are no longer in use. The next request tells the `Host` to drop them.
        self.released: list[int] = []

    def __getstate__(self) -> dict[str, Any]:
        names = "path", "name", "parameter_text", "gives_heuristic_to", "keywords", "limits", "seconds", "digest"
        return {name: getattr(self, name) for name in names}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._init_without_process()

    def __deepcopy__(self, memo: dict[int, Any]) -> "AgentFile":
        """Return this same object. Copies of an agent share one file, just as copies of an object share one class."""
        return self
