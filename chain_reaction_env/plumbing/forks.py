"""Keeps PyTorch from hanging in a forked worker, such as a worker of Gymnasium's async vector environments.

A forked child inherits PyTorch's thread pool, but not the threads in the pool. So the child would wait for those
threads for ever. When PyTorch is limited to one thread, it never uses the pool.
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
    """Limit PyTorch to one thread inside the block, if this process was forked after PyTorch was imported.

    In any other process, nothing changes. Wrap this block around any code that may use PyTorch.
    """
    if not forked_with_torch:
        yield
        return
    torch = sys.modules["torch"]
    threads = torch.get_num_threads()
    mkldnn = torch.backends.mkldnn.enabled
    torch.set_num_threads(1)
    torch.backends.mkldnn.enabled = False  # MKL-DNN, a library that PyTorch uses, has its own thread count
    try:
        yield
    finally:
        torch.set_num_threads(threads)
        torch.backends.mkldnn.enabled = mkldnn
