"""Calling a user's `torch.nn.Module`, and leaving it as it was found."""

import contextlib
import copy
import threading
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

from chain_reaction_env.agents.handling import ArrayFunction, is_module, module_of

# This lock is held while a module plays. Without it, one thread could restore training mode, and so switch dropout
# back on, while another thread is still playing.
_SWITCHING = threading.RLock()


def inner_network(player: Any) -> Any:
    """The network inside PyTorch's own wrappers, such as `DataParallel`. Any other object is returned unchanged.

    The wrappers do not pass on the attributes that the network declares, such as `observation`.
    """
    if not is_module(player):
        return player
    wrappers = torch.nn.DataParallel, torch.nn.parallel.DistributedDataParallel, torch.optim.swa_utils.AveragedModel
    if isinstance(player, wrappers):
        return inner_network(player.module)
    if "_orig_mod" in player._modules:  # the wrapper that `torch.compile` adds
        return inner_network(player._orig_mod)
    return player


@contextlib.contextmanager
def evaluation_mode(module: Any) -> Iterator[None]:
    """A context with the module in evaluation mode and gradients off. At its end, each layer's mode is restored."""
    with _SWITCHING, torch.no_grad():
        modes = [(layer, getattr(layer, "training", False)) for layer in module.modules()]
        overrides_modes = any(_overrides_train_or_eval(layer) for layer, _ in modes)
        with contextlib.ExitStack() as undoing:
            if overrides_modes:
                undoing.enter_context(_own_eval_mode(module))
            elif any(training for _, training in modes):
                with contextlib.suppress(NotImplementedError):  # an exported module cannot change its mode
                    module.eval()
            try:
                yield
            finally:
                for layer, training in modes:  # outer layers first, since `train` also sets every layer inside
                    if getattr(layer, "training", False) != training:
                        layer.train(training)


def _overrides_train_or_eval(layer: Any) -> bool:
    """Whether the layer's class overrides `train` or `eval`."""
    plain = torch.nn.Module
    return type(layer).train is not plain.train or type(layer).eval is not plain.eval


@contextlib.contextmanager
def _own_eval_mode(module: Any) -> Iterator[None]:
    """Call a module's own `eval`, and undo its effects at the end of the context.

    A user's `eval` may change weights or set attributes, and calling `train` might not undo that exactly.
    """
    # For each layer, this holds the live dict of its attributes, and a copy from before `eval` is called.
    attributes = [(vars(layer), vars(layer).copy()) for layer in module.modules()]
    backups = _eval_and_back_up_weights(module)
    # List the changes before the module plays, so that only those made by `eval` are undone. Anything that the module
    # stores while it plays, such as the state of a recurrent layer, is kept.
    changes = []
    for live, before in attributes:
        replaced = {name: value for name, value in before.items() if live.get(name) is not value}
        added = live.keys() - before.keys()
        changes.append((live, replaced, added))
    try:
        yield
    finally:
        for live, replaced, added in changes:
            live.update(replaced)
            for name in added:
                live.pop(name, None)
        for tensor, before in backups:
            if not tensor.equal(before):
                tensor.data = before


def _eval_and_back_up_weights(module: Any) -> list[tuple[Any, Any]]:
    """Call the module's `eval`, and return a pair (weight, earlier copy) for each weight that it may have changed.

    Those are the weights that `eval` passes to a PyTorch operation. Usually there are none.
    """
    is_lazy = torch.nn.parameter.is_lazy  # a lazy tensor has no values until the module's first call
    untouched = {id(tensor) for tensor in (*module.parameters(), *module.buffers()) if not is_lazy(tensor)}
    touched = []

    # Inside `with Watching()`, every PyTorch operation goes through `__torch_function__`.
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
    """Call the network's `reset()` to clear its memory, but keep what it has learned.

    Some networks draw new weights in `reset()`, so the weights are restored afterwards.
    """
    learned = [tensor.detach().clone() for tensor in _learned_tensors(network)]
    inner_network(network).reset()
    for tensor, before in zip(_learned_tensors(network), learned, strict=True):
        tensor.data = before


def _learned_tensors(network: Any) -> list[Any]:
    """The network's parameters, and the statistics of its batch norms."""
    norms = [layer for layer in network.modules() if getattr(layer, "track_running_stats", False)]
    tensors = list(network.parameters())
    for layer in norms:
        tensors += layer.buffers()
    return [tensor for tensor in tensors if not torch.nn.parameter.is_lazy(tensor)]


def copy_of(holder: Any, memo: dict[int, Any] | None = None) -> Any:
    """A deep copy of `holder`, which is a module or an object that contains a module.

    A module may keep tensors that its last training step computed. PyTorch cannot copy a tensor that is still part of a
    graph of gradients, so such tensors are detached first.
    """

    class Detaching(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
            # `args[0]` is the tensor that is being copied. It is not a leaf if it was computed within a graph.
            if function is torch.Tensor.__deepcopy__ and not args[0].is_leaf:
                return args[0].detach().clone()
            return function(*args, **(kwargs or {}))

    with Detaching():
        return copy.deepcopy(holder, memo)


class TorchFunction(ArrayFunction):
    """Calls a module, or a method of one, with NumPy arrays. They become tensors with the module's dtype and device."""

    def __call__(self, observations: np.ndarray) -> Any:
        module = module_of(self.function)
        with evaluation_mode(module):
            return self.function(_as_input(observations, module))

    def __deepcopy__(self, memo: dict[int, Any]) -> "TorchFunction":
        module = module_of(self.function)
        # A copied agent needs its own module. But an environment that is being copied marks its opponents' modules in
        # `memo` as already copied (see `share_networks`). `deepcopy` would then share the module, so drop that `memo`.
        if memo.get(id(module)) is module:
            memo = {}
        return TorchFunction(copy_of(self.function, memo))


def _as_input(observations: np.ndarray, module: Any) -> Any:
    """Convert the observations to a tensor on the module's device.

    The tensor has the dtype of the module's weight matrices if they all have the same dtype, and is float32 otherwise.
    If the module has no matrices, its scalars and vectors are used in their place.
    """
    floats = [tensor for tensor in (*module.parameters(), *module.buffers()) if tensor.is_floating_point()]
    matrices = [tensor for tensor in floats if tensor.ndim > 1]
    weights = matrices or floats
    dtypes = {tensor.dtype for tensor in weights}
    dtype = dtypes.pop() if len(dtypes) == 1 else torch.float32
    device = weights[0].device if weights else "cpu"
    return torch.from_numpy(observations).to(device, dtype)
