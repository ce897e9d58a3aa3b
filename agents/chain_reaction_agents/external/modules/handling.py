"""What the environment needs to know to turn a PyTorch module, or a module's method, into an agent.

The methods of `ModuleHandling` are documented in its base class, `Handling`.
"""

import contextlib
from typing import Any

import torch

from chain_reaction_env.agents.handling import Handling, is_module, module_of
from chain_reaction_env.agents.protocols import name_of

from . import calling
from .calling import TorchFunction, evaluation_mode, inner_network, reset_memory


class ModuleHandling(Handling):
    """How to inspect, call and copy a player that is a PyTorch module, or a method of one."""

    def inner(self) -> Any:
        return inner_network(self.player)

    def playing(self) -> contextlib.AbstractContextManager[None]:
        return evaluation_mode(module_of(self.player))

    def takes(self, argument_count: int) -> bool:
        function = self._forward() if is_module(self.player) else self.player
        schema = getattr(function, "schema", None)  # TorchScript's signature
        if not schema:
            return Handling(function).takes(argument_count)
        required = len([argument for argument in schema.arguments if not argument.has_default_value()])
        given = 1 + argument_count  # the schema also counts `self`
        return required <= given <= len(schema.arguments)

    def on_arrays(self) -> TorchFunction:
        return TorchFunction(self.player)

    def copy_of(self, holder: Any) -> Any:
        """Copy `holder`, which is the player or an object that contains it, in a way that suits PyTorch's tensors."""
        return calling.copy_of(holder)

    def reset(self) -> None:
        if is_module(self.player):
            reset_memory(self.player)
        else:
            super().reset()

    def _forward(self) -> Any:
        """The network's `forward`. A network that defines neither `forward` nor `__call__` is refused."""
        network = self.inner()
        has_own_call = type(network).__call__ is not torch.nn.Module.__call__
        has_own_forward = getattr(network.forward, "__func__", None) is not torch.nn.Module.forward
        if not has_own_call and not has_own_forward:
            raise ValueError(
                f"{name_of(self.player)} has no forward(observations) that gives a score for each cell: write one, "
                "or pass the part of it that does, such as its actor"
            )
        return network.forward
