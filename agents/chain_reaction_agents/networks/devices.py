"""Running a `BoardNetwork` through PyTorch, which is how it reaches a GPU."""

import torch

from chain_reaction_env import Positions

from .board_network import BoardNetwork, set_weights
from .compiled_network import CompiledNetwork, Outputs

_PAIRS_AT_ONCE = 2**24  # positions x cells x cells: bounds the memory of a forward pass


def find_device(name: str) -> torch.device:
    """ "auto" is a CUDA GPU if there is one."""
    name = str(name).strip().lower()
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        return torch.zeros(1, device=name).device
    except (RuntimeError, AssertionError) as error:
        reason = str(error).partition("\n")[0][:100]
        raise ValueError(f"the device {name!r} cannot be used ({reason}): choose auto, cpu, cuda or cuda:N") from None


class TorchForward:
    """Does what a `CompiledNetwork` does, on the network's own device."""

    def __init__(self, network: BoardNetwork) -> None:
        self.network = network

    @classmethod
    def of(cls, compiled: CompiledNetwork, device: str) -> "TorchForward":
        with torch.random.fork_rng(devices=[]):
            network = BoardNetwork(**compiled.architecture)
        set_weights(network, compiled.tensors)
        return cls(network.to(find_device(device)))

    @torch.no_grad()
    def __call__(self, positions: Positions) -> Outputs:
        observations = torch.from_numpy(positions.observations()).to(self.network.value.weight.device)
        parts = [self.network.heads(part) for part in observations.split(_PAIRS_AT_ONCE // positions.rules.cells**2)]
        by_cell, values = (torch.cat(each).cpu().numpy() for each in zip(*parts, strict=True))
        return Outputs(by_cell[..., 0], values, by_cell[..., 1] if by_cell.shape[2] > 1 else None)
