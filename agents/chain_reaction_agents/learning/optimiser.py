"""The optimiser of the neural networks, and its state as plain arrays."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor
from torch.optim.adam import adam

from ..plumbing.tensor_files import Tensors, float_array

_AVERAGES = "exp_avg", "exp_avg_sq"  # Adam's running means of the gradient and of its square


def _orthogonalise(matrices: Tensor) -> Tensor:
    """Roughly orthogonalise a stack of matrices.

    Five Newton-Schulz steps push all singular values towards 1. The coefficients are those of Muon's authors.
    """
    rows, cols = matrices.shape[1:]
    # On Arm, a small matrix product takes PyTorch ten times as long if it is batched or has a transposed factor.
    # Where possible, the calls of `squeeze` and `contiguous` avoid both cases.
    x = matrices.squeeze(0)  # A stack of one becomes a plain matrix. Any other stack is unchanged.
    is_tall = rows > cols
    if is_tall:
        x = x.mT.contiguous()  # `gram` then has the shape (cols, cols), which is smaller than (rows, rows).
    x = x / (x.norm(dim=(-2, -1), keepdim=True) + 1e-7)
    for _ in range(5):
        gram = x @ x.mT.contiguous()
        x = 3.4445 * x + (2.0315 * gram @ gram - 4.775 * gram) @ x
    if is_tall:
        x = x.mT * (rows / cols) ** 0.5  # transpose back, and scale each row to a length of about 1
    return x.reshape(matrices.shape)


class Muon(torch.optim.Optimizer):
    """The optimiser Muon (Jordan and others, 2024) for the hidden layers' matrices, with Adam for all other weights.

    PyTorch's own Muon works on one matrix at a time in bfloat16. On a CPU, that is slower than computing the gradients
    of these small networks.

    Args:
        params: The weights, or groups of them, as for any PyTorch optimiser.
        lr: The learning rate.
        momentum: The momentum of the matrices' updates.
        weight_decay: The weight decay of the matrices. The other weights have none.

    Example:
        >>> optimiser = Muon(torch.nn.Linear(64, 64).parameters(), lr=0.01)
    """

    def __init__(
        self, params: Iterable[Any], lr: float = 0.006, momentum: float = 0.9, weight_decay: float = 0.01
    ) -> None:
        super().__init__(params, {"lr": lr, "momentum": momentum, "weight_decay": weight_decay})

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        for group in self.param_groups:
            if "momentum" not in group:  # a model saved by release 0.2.0 has Adam's settings here
                group |= {name: self.defaults[name] for name in ("momentum", "weight_decay")}

    def step(self, closure: Any = None) -> Any:
        with torch.enable_grad():
            loss = closure() if closure else None
        with torch.no_grad():
            for group in self.param_groups:
                # Matrices of the same shape, type and device are orthogonalised together. Adam updates the rest.
                matrices_by_shape = defaultdict[Any, list[Tensor]](list)
                rest = list[Tensor]()
                for parameter in group["params"]:
                    if parameter.grad is None:
                        continue
                    # A narrow matrix, such as that of an output layer, is left to Adam.
                    if parameter.ndim == 2 and min(parameter.shape) > 8:
                        matrices_by_shape[parameter.shape, parameter.dtype, parameter.device].append(parameter)
                    else:
                        rest.append(parameter)
                for matrices in matrices_by_shape.values():
                    self._muon(matrices, group)
                self._adam(rest, group)
        return loss

    def _muon(self, matrices: list[Any], group: dict[str, Any]) -> None:
        rate = group["lr"]
        momentum_factor = group["momentum"]
        directions = []
        for matrix in matrices:
            state = self.state[matrix]
            if not state:
                state["momentum"] = torch.zeros_like(matrix)
            velocity = state["momentum"]  # a decaying sum of the matrix's past gradients
            velocity.mul_(momentum_factor).add_(matrix.grad)
            directions.append(matrix.grad + momentum_factor * velocity)  # Nesterov momentum
        for matrix, direction in zip(matrices, _orthogonalise(torch.stack(directions)), strict=True):
            matrix.mul_(1 - rate * group["weight_decay"]).sub_(direction, alpha=rate)

    def _adam(self, parameters: list[Any], group: dict[str, Any]) -> None:
        for parameter in parameters:
            if not self.state[parameter]:
                self.state[parameter] = {name: torch.zeros_like(parameter) for name in _AVERAGES}
                self.state[parameter]["step"] = torch.tensor(0.0)
        means = [self.state[parameter]["exp_avg"] for parameter in parameters]
        squares = [self.state[parameter]["exp_avg_sq"] for parameter in parameters]
        steps = [self.state[parameter]["step"] for parameter in parameters]
        adam(
            parameters,
            [parameter.grad for parameter in parameters],
            means,
            squares,
            [],  # the running maxima of `squares`, which only AMSGrad uses
            steps,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=group["lr"],
            weight_decay=0,
            eps=1e-6,
            maximize=False,
        )

    def arrays(self) -> Tensors:
        """The optimiser's state as named arrays, for a checkpoint.

        Only the first group of weights is covered, because the built-in trainers have just one group.
        """
        return {
            f"optimiser.{index}.{name}": value.cpu().numpy().copy()
            for index, parameter in enumerate(self.param_groups[0]["params"])
            for name, value in self.state.get(parameter, {}).items()
        }

    def set_arrays(self, tensors: Tensors) -> None:
        """Restore the state from the result of `arrays()`."""
        for index, parameter in enumerate(self.param_groups[0]["params"]):
            prefix = f"optimiser.{index}."
            names = {key.removeprefix(prefix) for key in tensors if key.startswith(prefix)}
            # Three cases are valid: no state yet, Muon's state, and Adam's state.
            if names not in (set(), {"momentum"}, {"step", *_AVERAGES}):
                raise ValueError(f"{prefix[:-1]} cannot consist of {sorted(names)}")
            for name in names:
                if name == "step":
                    value = torch.tensor(float_array(tensors, prefix + name, ()))
                else:
                    array = float_array(tensors, prefix + name, tuple(parameter.shape))
                    value = torch.tensor(array, device=parameter.device)
                self.state[parameter][name] = value
