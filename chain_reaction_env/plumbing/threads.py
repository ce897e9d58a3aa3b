"""Threads for kernels, which run without the GIL. Ctrl-C in the caller stops them all."""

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
_PATIENCE = 0.1  # seconds


def cores() -> int:
    """The default number of threads."""
    return min(MAX_THREADS, len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1)


class Stopped(BaseException):
    """The work is no longer wanted. Like KeyboardInterrupt, it is not an agent's failure."""


class _Orders(threading.local):
    stops: tuple[threading.Event, ...] = ()


_orders = _Orders()


def heartbeat() -> float:
    """Long kernels call this now and then, so that Python can handle signals. It returns the time."""
    for stop in _orders.stops:
        if stop.is_set():
            raise Stopped
    return time.perf_counter()


def stop_orders() -> tuple[threading.Event, ...]:
    """What can stop this thread, for another that must act while this one is blocked."""
    return _orders.stops


def stoppable(function: Callable[[Item], Result], stop: threading.Event) -> Callable[[Item], Result]:
    """`function` for another thread. Its heartbeats raise Stopped once `stop`, or the caller's, is set."""
    stops = (*_orders.stops, stop)

    def run(item: Item) -> Result:
        previous = _orders.stops
        _orders.stops = stops
        try:
            heartbeat()
            return function(item)
        finally:
            _orders.stops = previous

    return run


def per_thread(make: Callable[..., Result]) -> Callable[..., Result]:
    """Cache `make`'s last few results, apart for each thread."""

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
    """Kept, so that its threads keep their search memory. Nested maps and forked children get their own."""
    return ThreadPoolExecutor(threads)


def thread_map(function: Callable[[Item], Result], items: Iterable[Item], threads: int) -> Iterator[Result]:
    """`map` on several threads. However the caller leaves the loop, the unfinished work is stopped."""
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
    """Gives a function that waits for `function(item)`. If the block is left before that, the work is stopped."""
    stop = threading.Event()
    future = _helper(os.getpid()).submit(stoppable(function, stop), item)
    try:
        yield functools.partial(_result, future)
    finally:
        stop.set()
        wait([future])


@per_thread
def _helper(process: int) -> ThreadPoolExecutor:
    """Apart from the pools, which the caller may need meanwhile."""
    return ThreadPoolExecutor(1)


def _result(future: Future[Result]) -> Result:
    while not wait([future], _PATIENCE).done:  # on Windows, Ctrl-C cannot end an endless wait
        pass
    return future.result()


def share_out(function: Callable[[int], Result], shares: int) -> list[Result]:
    """Short work that cannot be stopped, for each of `range(shares)` at once. The caller takes the first share."""
    others = [_pool(shares - 1, os.getpid()).submit(function, share) for share in range(1, shares)]
    try:
        return [function(0), *(other.result() for other in others)]
    except BaseException:
        wait(others)  # after Ctrl-C, too, none may still be writing
        raise
