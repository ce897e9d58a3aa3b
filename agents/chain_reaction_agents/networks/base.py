"""The interface that every network has when it plays."""

import threading
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

import numpy as np

from chain_reaction_env import Positions
from chain_reaction_env.plumbing.threads import share_out, stoppable

from ..plumbing.tensor_files import Tensors, float_array

# The limits on any network's width and depth
MAX_CHANNELS = 512
MAX_BLOCKS = 64
# The least work that is given to a thread, as positions x cells. Waking a thread for less work would save no time.
_MIN_CELLS_PER_THREAD = 1600


class Outputs(NamedTuple):
    """A network's outputs for n positions."""

    logits: np.ndarray  # (n, cells) float32
    values: np.ndarray  # (n,) float32, before any squashing function such as tanh
    advantages: np.ndarray | None  # (n, cells), if the network has them. A move's value is tanh(value + advantage).


Forward = Callable[[Positions], Outputs]  # a network's forward pass, whether compiled or in PyTorch


class Compiled:
    """A snapshot of a network's weights, evaluated by compiled code. It needs no PyTorch, and is safe after a fork."""

    kind: ClassVar[str]  # its key in `NETWORKS`
    observation: str  # the kind of observation that it takes

    def __init__(self, tensors: Tensors, architecture: dict[str, Any], shapes: dict[str, tuple[int, ...]]) -> None:
        """Check the weights against `shapes`, and keep them.

        `tensors` holds the weights under their names in PyTorch. `architecture` holds the PyTorch module's arguments.
        """
        self.architecture = architecture
        self.tensors = {name: float_array(tensors, name, shape) for name, shape in shapes.items()}
        if extra := tensors.keys() - shapes.keys():
            raise ValueError(f"the weights do not fit the architecture, which has no {min(extra)}")

    def __call__(self, positions: Positions) -> Outputs:
        raise NotImplementedError

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle only the weights. Each subclass is built from `tensors` alone."""
        return type(self), (self.tensors,)


def on_threads(network: Compiled, positions: Positions, threads: int) -> Outputs:
    """Compute `network(positions)` on up to `threads` threads. The outputs are the same as on one thread."""
    useful_threads = len(positions) * positions.rules.cells // _MIN_CELLS_PER_THREAD
    part_count = min(threads, useful_threads, len(positions))
    if part_count < 2:
        return network(positions)
    parts = [positions.take(indices) for indices in np.array_split(np.arange(len(positions)), part_count)]
    never_set = threading.Event()
    work = stoppable(network, never_set)  # The threads stop early only if the calling thread is stopped.
    outputs = share_out(lambda i: work(parts[i]), part_count)
    logits, values, advantages = zip(*outputs, strict=True)
    all_advantages = None if advantages[0] is None else np.concatenate(advantages)
    return Outputs(np.concatenate(logits), np.concatenate(values), all_advantages)
