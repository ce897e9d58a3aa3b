"""Helpers for the networks in PyTorch: converting weights to and from arrays, and playing on a device.

A `Compiled` network is a snapshot of the weights that is evaluated without PyTorch, and only on the CPU. To play on a
GPU, a network goes through PyTorch, with `TorchForward`.
"""

from typing import Any

import torch
from torch import nn

from chain_reaction_env import Positions
from chain_reaction_env.plumbing.arrays import as_numpy

from ..plumbing.tensor_files import Tensors, float_array
from . import NETWORKS
from .base import Compiled, Outputs

# The board network builds arrays of shape (positions, cells, cells). Limiting their size limits its use of memory.
_CELL_PAIRS_AT_ONCE = 2**24


def find_device(name: str) -> torch.device:
    """The device with this name, checked to be usable. "auto" means a CUDA GPU if there is one, or else the CPU."""
    name = str(name).strip().lower()
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        return torch.zeros(1, device=name).device
    except (RuntimeError, AssertionError) as error:
        reason = str(error).partition("\n")[0][:100]
        raise ValueError(f"the device {name!r} cannot be used ({reason}): choose auto, cpu, cuda or mps") from None


def weights_of(module: nn.Module, prefix: str = "") -> Tensors:
    return {prefix + name: as_numpy(tensor).copy() for name, tensor in module.state_dict().items()}


def set_weights(module: nn.Module, tensors: Tensors, prefix: str = "") -> None:
    shapes = {name: tuple(tensor.shape) for name, tensor in module.state_dict().items()}
    module.load_state_dict({name: torch.tensor(float_array(tensors, prefix + name, shapes[name])) for name in shapes})


def compiled(module: Any) -> Compiled:
    """Make a `Compiled` snapshot of one of the project's PyTorch networks."""
    compiled_class = NETWORKS[module.kind].load("compiled")
    return compiled_class(weights_of(module))


def as_module(network: Compiled) -> nn.Module:
    """Turn a `Compiled` network back into a PyTorch module. PyTorch's random generator is left as it was."""
    with torch.random.fork_rng(devices=[]):
        module_class = NETWORKS[network.kind].load("module")
        module = module_class(**network.architecture)
    set_weights(module, network.tensors)
    return module.eval()


class TorchForward:
    """Evaluates positions as a `Compiled` network does, but with a PyTorch module on that module's device."""

    def __init__(self, module: Any) -> None:
        self.module = module

    @classmethod
    def of(cls, network: Compiled, device: str) -> "TorchForward":
        return cls(as_module(network).to(find_device(device)))

    @torch.no_grad()
    def __call__(self, positions: Positions) -> Outputs:
        observations = torch.from_numpy(positions.observations(self.module.observation))
        observations = observations.to(next(self.module.parameters()))  # to the module's device and dtype
        positions_at_once = _CELL_PAIRS_AT_ONCE // positions.rules.cells**2
        parts = [self.module.heads(part) for part in observations.split(positions_at_once)]
        by_cell_parts, value_parts = zip(*parts, strict=True)
        by_cell = as_numpy(torch.cat(by_cell_parts))
        values = as_numpy(torch.cat(value_parts))
        # `by_cell` is (n, cells, outputs). Output 0 is a move's logit, and output 1, if there is one, its advantage.
        advantages = by_cell[..., 1] if by_cell.shape[2] > 1 else None
        return Outputs(by_cell[..., 0], values, advantages)
