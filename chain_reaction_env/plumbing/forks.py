"""Keeping PyTorch from hanging in a forked worker, such as one of Gymnasium's async vector environments.

The child inherits the parent's pool of threads without the threads, and waits for them for ever. On one thread
PyTorch never touches the pool.
"""

import contextlib
import os
import sys
from collections.abc import Iterator

forked_with_torch = False


def _note_fork() -> None:
    global forked_with_torch
    forked_with_torch = sys.modules.get("torch") is not None


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_note_fork)


@contextlib.contextmanager
def torch_made_safe() -> Iterator[None]:
    """Around code that may use PyTorch. It does nothing unless `forked_with_torch`."""
    if not forked_with_torch:
        yield
        return
    torch = sys.modules["torch"]
    threads = torch.get_num_threads()
    mkldnn = torch.backends.mkldnn.enabled
    torch.set_num_threads(1)
    torch.backends.mkldnn.enabled = False  # it keeps its own count of threads
    try:
        yield
    finally:
        torch.set_num_threads(threads)
        torch.backends.mkldnn.enabled = mkldnn
