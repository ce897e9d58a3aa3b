"""Memory for searches. Each thread keeps its own, so agents hold none and are cheap to copy and share."""

import functools
import threading
from collections.abc import Callable
from typing import Any, TypeVar

Workspace = TypeVar("Workspace")


def per_thread(make: Callable[..., Workspace]) -> Callable[..., Workspace]:
    """Cache `make`'s last few results, apart for each thread."""

    class Cache(threading.local):
        def __init__(self) -> None:
            self.get = functools.lru_cache(maxsize=4)(make)

    cache = Cache()

    @functools.wraps(make)
    def get(*key: Any) -> Workspace:
        return cache.get(*key)

    return get
