"""The optimiser of the neural networks, and its state as plain arrays."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

from ..plumbing.tensor_files import Tensors, fitting


def _orthogonalised(matrices: Tensor) -> Tensor:
    """Five Newton-Schulz steps, with Jordan's coefficients, push all singular values towards 1."""
    tall = matrices.shape[1] > matrices.shape[2]
    x = matrices.mT if tall else matrices
    x = x / (x.norm(dim=(1, 2), keepdim=True) + 1e-7)
    for _ in range(5):
        gram = x @ x.mT
        x = 3.4445 * x + (2.0315 * gram @ gram - 4.775 * gram) @ x
    return x.mT * (matrices.shape[1] / matrices.shape[2]) ** 0.5 if tall else x


class Muon(torch.optim.Adam):
    """Muon (Jordan and others, 2024) for the hidden layers' matrices, and Adam for the rest.

    PyTorch's own Muon works a matrix at a time in bfloat16, which on a CPU takes longer than these small
    networks' gradients do.
    """

    def __init__(
        self, parameters: Iterable[Tensor], lr: float, momentum: float = 0.9, weight_decay: float = 0.01
    ) -> None:
        self._momentum, self._decay = momentum, weight_decay
        parameters = list(parameters)
        super().__init__(parameters, lr, eps=1e-6)
        self._by_shape: dict[torch.Size, list[Tensor]] = defaultdict(list)
        for parameter in parameters:
            if parameter.ndim == 2 and min(parameter.shape) > 8:
                self._by_shape[parameter.shape].append(parameter)

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        rate = self.param_groups[0]["lr"]
        for matrices in self._by_shape.values():
            directions = []
            for matrix in matrices:
                gradient = torch.zeros_like(matrix) if matrix.grad is None else matrix.grad
                momentum = self.state[matrix].setdefault("momentum", torch.zeros_like(matrix))
                directions.append(gradient + self._momentum * momentum.mul_(self._momentum).add_(gradient))
                matrix.grad = None  # so that Adam passes it over
            for matrix, direction in zip(matrices, _orthogonalised(torch.stack(directions)), strict=True):
                matrix.mul_(1 - rate * self._decay).sub_(direction, alpha=rate)
        super().step()

    def arrays(self) -> Tensors:
        """The state, for a checkpoint."""
        return {
            f"optimiser.{index}.{name}": value.cpu().numpy().copy()
            for index, parameter in enumerate(self.param_groups[0]["params"])
            for name, value in self.state.get(parameter, {}).items()
        }

    def set_arrays(self, tensors: Tensors) -> None:
        """Take over the state that `arrays` gave."""
        for index, parameter in enumerate(self.param_groups[0]["params"]):
            prefix = f"optimiser.{index}."
            names = {key.removeprefix(prefix) for key in tensors if key.startswith(prefix)}
            if names not in (set(), {"momentum"}, {"step", "exp_avg", "exp_avg_sq"}):
                raise ValueError(f"{prefix[:-1]} cannot consist of {sorted(names)}")
            for name in names:
                shape, device = ((), "cpu") if name == "step" else (tuple(parameter.shape), parameter.device)
                self.state[parameter][name] = torch.tensor(fitting(tensors, prefix + name, shape), device=device)
