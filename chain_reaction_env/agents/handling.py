"""Recognising, calling and copying the objects that users give as agents, such as functions and networks.

Here, a "player" is one of these objects. This file never imports PyTorch.
"""

import contextlib
import copy
import sys
from collections.abc import Callable
from typing import Any

from ..plumbing.extensions import extension
from ..plumbing.signatures import signature_of
from .protocols import Agent


def is_module(thing: object) -> bool:
    """Whether `thing` is a `torch.nn.Module`."""
    torch = sys.modules.get("torch")  # if nothing has imported PyTorch, no object can be one of its modules
    return torch is not None and isinstance(thing, torch.nn.Module)


def module_of(function: Any) -> Any:
    """The PyTorch module behind `function`, which may be the module itself or one of its methods. Otherwise None."""
    owner = getattr(function, "__self__", function)
    return owner if is_module(owner) else None


def is_model(thing: object) -> bool:
    """Whether `thing` is a model of Stable-Baselines3."""
    if isinstance(thing, Agent | type):  # an agent or a class is not a model, even if it has the attributes below
        return False
    return hasattr(thing, "predict") and hasattr(thing, "observation_space")


class ArrayFunction:
    """The base class of wrappers that let a user's PyTorch function be called with NumPy arrays."""

    def __init__(self, function: Any) -> None:
        self.function = function


class Handling:
    """How to inspect, call and copy a plain Python player. `chain_reaction_agents` has a subclass for PyTorch."""

    def __init__(self, player: Any) -> None:
        self.player = player

    def inner(self) -> Any:
        """The object on which to look up the player's attributes, such as `observation` and `has_memory`."""
        return self.player

    def playing(self) -> contextlib.AbstractContextManager[None]:
        """A context in which the player is asked for moves."""
        return contextlib.nullcontext()

    def takes(self, argument_count: int) -> bool:
        """Whether the player can be called with that many arguments."""
        try:
            signature_of(self.player).bind(*range(argument_count))  # the numbers are only stand-ins for arguments
        except TypeError:
            return False
        except ValueError:  # compiled code may have no signature, so assume that the call fits
            pass
        return True

    def on_arrays(self) -> Callable[[Any], Any]:
        """The player, as a function that takes a batch in a NumPy array."""
        return self.player

    def copy_of(self, holder: Any) -> Any:
        """A deep copy of `holder`, which is the player or an object that contains it."""
        return copy.deepcopy(holder)

    def reset(self) -> None:
        """Make the player forget its last game."""
        self.player.reset()


def handling_of(player: Any) -> Handling:
    """The `Handling` that suits this kind of player."""
    if module_of(player) is None:
        return Handling(player)
    return extension("external.modules.handling:ModuleHandling")(player)
