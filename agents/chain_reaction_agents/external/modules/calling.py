"""Calling a user's `torch.nn.Module`, and leaving it as it was found."""

import contextlib
import copy
import threading
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

from chain_reaction_env.agents.handling import ArrayFunction, is_module, module_of

_SWITCHING = threading.RLock()  # or one thread could switch dropout back on while another plays


def unwrapped(player: Any) -> Any:
    """The network inside PyTorch's own wrappers, which declares what they do not. Any other object is itself."""
    if not is_module(player):
        return player
    wrappers = torch.nn.DataParallel, torch.nn.parallel.DistributedDataParallel, torch.optim.swa_utils.AveragedModel
    if isinstance(player, wrappers):
        return unwrapped(player.module)
    if "_orig_mod" in player._modules:  # from `torch.compile`
        return unwrapped(player._orig_mod)
    return player


@contextlib.contextmanager
def playing(module: Any) -> Iterator[None]:
    """After its own `eval()`, and without gradients. Afterwards it is as it was found."""
    with _SWITCHING, torch.no_grad():
        modes = [(layer, getattr(layer, "training", False)) for layer in module.modules()]
        is_plain = not any(_has_own_modes(layer) for layer, _ in modes)
        with contextlib.ExitStack() as undoing:
            if not is_plain:
                undoing.enter_context(_in_own_eval(module))
            elif any(training for _, training in modes):
                with contextlib.suppress(NotImplementedError):  # an exported module has one mode for good
                    module.eval()
            try:
                yield
            finally:
                for layer, training in modes:  # from the outside in, since `train` sets all that is inside a layer
                    if getattr(layer, "training", False) != training:
                        layer.train(training)


def _has_own_modes(layer: Any) -> bool:
    plain = torch.nn.Module
    return type(layer).train is not plain.train or type(layer).eval is not plain.eval


@contextlib.contextmanager
def _in_own_eval(module: Any) -> Iterator[None]:
    """A user's `eval` may merge weights or set attributes, and their `train` need not undo that exactly."""
    attributes = [(vars(layer), vars(layer).copy()) for layer in module.modules()]
    weights = _weights_touched_by_eval(module)
    # Only what `eval` did is undone. What the module stores while it plays, such as its memory, stays.
    changes = []
    for now, before in attributes:
        replaced = {name: value for name, value in before.items() if now.get(name) is not value}
        added = now.keys() - before.keys()
        changes.append((now, replaced, added))
    try:
        yield
    finally:
        for now, replaced, added in changes:
            now.update(replaced)
            for name in added:
                now.pop(name, None)
        for tensor, before in weights:
            if not tensor.equal(before):
                tensor.data = before


def _weights_touched_by_eval(module: Any) -> list[tuple[Any, Any]]:
    """Call its `eval`. Return each weight that this uses, with a copy from before. Usually there is none."""
    is_lazy = torch.nn.parameter.is_lazy
    untouched = {id(tensor) for tensor in (*module.parameters(), *module.buffers()) if not is_lazy(tensor)}
    touched = []

    class Watching(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
            kwargs = kwargs or {}
            for tensor in *args, *kwargs.values():
                if id(tensor) in untouched:
                    untouched.remove(id(tensor))
                    touched.append((tensor, tensor.detach().clone()))
            return function(*args, **kwargs)

    with Watching():
        module.eval()
    return touched


def reset_memory(network: Any) -> None:
    """Call its `reset()`. Some networks draw new weights there, and those are what it has learned, not its memory."""
    learned = [tensor.detach().clone() for tensor in _learned(network)]
    unwrapped(network).reset()
    for tensor, before in zip(_learned(network), learned, strict=True):
        tensor.data = before


def _learned(network: Any) -> list[Any]:
    """Its parameters, and the statistics of its batch norms."""
    norms = [layer for layer in network.modules() if getattr(layer, "track_running_stats", False)]
    tensors = list(network.parameters())
    for layer in norms:
        tensors += layer.buffers()
    return [tensor for tensor in tensors if not torch.nn.parameter.is_lazy(tensor)]


def copy_of(holder: Any, memo: dict[int, Any] | None = None) -> Any:
    """A deep copy, even of a module that keeps results from its last training step, which PyTorch cannot copy."""

    class Detaching(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
            if function is torch.Tensor.__deepcopy__ and not args[0].is_leaf:
                return args[0].detach().clone()
            return function(*args, **kwargs or {})

    with Detaching():
        return copy.deepcopy(holder, memo)


class TorchFunction(ArrayFunction):
    """A module, or a method of one, that takes NumPy arrays: as tensors of its own type, on its own device."""

    def __call__(self, observations: np.ndarray) -> Any:
        module = module_of(self.function)
        with playing(module):
            return self.function(_as_input(observations, module))

    def __deepcopy__(self, memo: dict[int, Any]) -> "TorchFunction":
        module = module_of(self.function)
        if memo.get(id(module)) is module:  # a copied environment still names it, but plays a copy
            memo = {}
        return TorchFunction(copy_of(self.function, memo))


def _as_input(observations: np.ndarray, module: Any) -> Any:
    """Of the type of the module's matrices if they have but one, and otherwise float32. A lone scalar has no say."""
    floats = [tensor for tensor in (*module.parameters(), *module.buffers()) if tensor.is_floating_point()]
    matrices = [tensor for tensor in floats if tensor.ndim > 1] or floats
    dtypes = {tensor.dtype for tensor in matrices}
    dtype = dtypes.pop() if len(dtypes) == 1 else torch.float32
    return torch.from_numpy(observations).to(matrices[0].device if matrices else "cpu", dtype)
