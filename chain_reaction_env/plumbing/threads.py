"""Running work on several threads, and stopping that work when the caller is interrupted by Ctrl-C.

The work is mostly kernels, which are functions compiled by Numba. They run in parallel because they release Python's
global interpreter lock (GIL). A thread cannot be killed, so a long task calls `check_for_stop` to learn if it must
stop.
"""

import collections
import contextlib
import functools
import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")
MAX_THREADS = 256
_POLL_SECONDS = 0.1  # waiting for a result is split into waits of this length


def cores() -> int:
    """The default number of threads: the cores that this process may use, up to MAX_THREADS."""
    available = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else (os.cpu_count() or 1)
    return min(MAX_THREADS, available)


class Stopped(BaseException):
    """Raised when the work is no longer wanted. It is not an `Exception`, so it is not taken for an agent's error."""


class _Orders(threading.local):
    """For each thread, the events that order it to stop."""

    stops: tuple[threading.Event, ...] = ()


_orders = _Orders()


def check_for_stop() -> float:
    """Return the time, or raise Stopped if this thread has been told to stop.

    Long-running kernels call this now and then. The call also gives Python a chance to handle signals, such as Ctrl-C.
    """
    for stop in _orders.stops:
        if stop.is_set():
            raise Stopped
    return time.perf_counter()


def stop_events() -> tuple[threading.Event, ...]:
    """The events that can stop the calling thread. Another thread can watch them while the caller is blocked."""
    return _orders.stops


def stoppable(function: Callable[[Item], Result], stop: threading.Event) -> Callable[[Item], Result]:
    """Wrap `function` so that it can run on another thread and be stopped.

    Inside `function`, `check_for_stop()` raises Stopped in two cases: once the event `stop` is set, or once the thread
    that called `stoppable()` is itself told to stop.
    """
    stops = (*_orders.stops, stop)

    def run(item: Item) -> Result:
        previous = _orders.stops
        _orders.stops = stops
        try:
            check_for_stop()
            return function(item)
        finally:
            _orders.stops = previous

    return run


def per_thread(make: Callable[..., Result]) -> Callable[..., Result]:
    """Cache the last few results of the function `make`, separately for each thread."""

    class Cache(threading.local):
        def __init__(self) -> None:
            self.get = functools.lru_cache(maxsize=4)(make)

    cache = Cache()

    @functools.wraps(make)
    def get(*key: Any) -> Result:
        return cache.get(*key)

    return get


@per_thread
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    """Return a pool of `threads` threads.

    The pool is cached, so that its threads live on and can reuse the memory that they allocated for game-tree searches.
    Each calling thread has its own cache, so a `thread_map` inside another `thread_map` gets a separate pool.

    `process` is the process id. Its only use is in the cache's key, so that a forked child gets a pool of its own.
    """
    return ThreadPoolExecutor(threads)


def thread_map(function: Callable[[Item], Result], items: Iterable[Item], threads: int) -> Iterator[Result]:
    """Yield `function(item)` for each item in order, as `map` does, but compute the results on several threads.

    If the caller stops iterating early, for example after an exception, the unfinished work is stopped.
    """
    if threads == 1:
        yield from map(function, items)
        return
    stop = threading.Event()
    try:
        run = stoppable(function, stop)
        pool = _pool(threads, os.getpid())
        futures = collections.deque(pool.submit(run, item) for item in items)
        while futures:
            yield _result(futures.popleft())
    finally:
        stop.set()


@contextlib.contextmanager
def in_background(function: Callable[[Item], Result], item: Item) -> Iterator[Callable[[], Result]]:
    """Run `function(item)` on another thread, and yield a function that waits for the result.

    If the block is left before the work is finished, the work is stopped.
    """
    stop = threading.Event()
    future = _background_pool(os.getpid()).submit(stoppable(function, stop), item)
    try:
        yield functools.partial(_result, future)
    finally:
        stop.set()
        wait([future])


@per_thread
def _background_pool(process: int) -> ThreadPoolExecutor:
    """Return a pool of one thread for `in_background`. This leaves `_pool` free for the caller to use meanwhile.

    As in `_pool`, `process` is the process id, whose only use is as the cache's key.
    """
    return ThreadPoolExecutor(1)


def _result(future: Future[Result]) -> Result:
    while not wait([future], _POLL_SECONDS).done:  # on Windows, Ctrl-C cannot interrupt a wait that has no timeout
        pass
    return future.result()


def share_out(function: Callable[[int], Result], shares: int) -> list[Result]:
    """Call `function(0)` up to `function(shares - 1)` in parallel, one for each share of the work. Return the results.

    Use this only for short work, because the calls cannot be stopped. The calling thread runs `function(0)` itself.
    """
    others = [_pool(shares - 1, os.getpid()).submit(function, share) for share in range(1, shares)]
    try:
        return [function(0), *(other.result() for other in others)]
    except BaseException:
        wait(others)  # no thread may still be writing when this call ends, even after Ctrl-C
        raise
