"""Calling a user's `torch.nn.Module`, and leaving it as it was found. Nothing here imports PyTorch first."""

import contextlib
import copy
import sys
import threading
from collections.abc import Iterator
from typing import Any

import numpy as np

_SWITCHING = threading.RLock()  # or one thread could switch dropout back on while another plays


def module_of(function: Any) -> Any:
    """The module that `function` is, or is a method of. None if there is none."""
    torch, owner = sys.modules.get("torch"), getattr(function, "__self__", function)
    return owner if torch and isinstance(owner, torch.nn.Module) else None


@contextlib.contextmanager
def playing(module: Any) -> Iterator[None]:
    """In eval mode and without gradients. Afterwards each layer is in the mode that it had."""
    with _SWITCHING, sys.modules["torch"].set_grad_enabled(False):
        # Not `eval()`, which exported modules refuse, and which users override to do more than can be undone
        training = [layer for layer in module.modules() if getattr(layer, "training", False)]
        _set_mode(training, False)
        try:
            yield
        finally:
            _set_mode(training, True)


def _set_mode(layers: list[Any], training: bool) -> None:
    for layer in layers:
        if "training" in vars(layer):  # a module's `setattr` takes as long as a small layer does
            vars(layer)["training"] = training
        else:
            layer.training = training


def copy_of(holder: Any, memo: dict[int, Any] | None = None) -> Any:
    """A deep copy, even of a module that keeps results from its last training step, which PyTorch cannot copy."""
    torch = sys.modules["torch"]

    class Detaching(torch.overrides.TorchFunctionMode):  # type: ignore[name-defined]
        def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
            if function is torch.Tensor.__deepcopy__ and not args[0].is_leaf:
                return args[0].detach().clone()
            return function(*args, **kwargs or {})

    with Detaching():
        return copy.deepcopy(holder, memo)


class TorchFunction:
    """A module, or a method of one, that takes NumPy arrays: as tensors of its own type, on its own device."""

    def __init__(self, function: Any) -> None:
        self.function = function

    def __call__(self, observations: np.ndarray) -> Any:
        module, torch = module_of(self.function), sys.modules["torch"]
        weights = (each for kind in (module.parameters, module.buffers) for each in kind() if each.is_floating_point())
        like = next(weights, None)
        tensor = torch.from_numpy(observations)
        with playing(module):
            return self.function(tensor.float() if like is None else tensor.to(like))

    def __deepcopy__(self, memo: dict[int, Any]) -> "TorchFunction":
        module = module_of(self.function)
        if memo.get(id(module)) is module:  # a copied environment still names it, but plays a copy
            memo = {}
        return TorchFunction(copy_of(self.function, memo))
