"""Telling the kinds of users' objects apart, and how each is called and copied. Nothing here imports PyTorch."""

import contextlib
import copy
import sys
from collections.abc import Callable
from typing import Any

from ..plumbing.extensions import extension
from ..plumbing.signatures import signature_of
from .protocols import Agent


def is_module(thing: object) -> bool:
    """Whether it is a `torch.nn.Module`."""
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(thing, torch.nn.Module)


def module_of(function: Any) -> Any:
    """The module that `function` is, or is a method of. None if there is none."""
    owner = getattr(function, "__self__", function)
    return owner if is_module(owner) else None


def is_model(thing: object) -> bool:
    """Whether it is a model of Stable-Baselines3."""
    if isinstance(thing, Agent | type):
        return False
    return hasattr(thing, "predict") and hasattr(thing, "observation_space")


class ArrayFunction:
    """A user's `function`, made to take NumPy arrays although it takes tensors."""

    def __init__(self, function: Any) -> None:
        self.function = function


class Handling:
    """How a plain Python object is treated. A PyTorch module has a subclass, in the agents' package."""

    def __init__(self, player: Any) -> None:
        self.player = player

    def inner(self) -> Any:
        """The object whose attributes say what the player sees, and whether it has memory."""
        return self.player

    def playing(self) -> contextlib.AbstractContextManager[None]:
        """A context in which the player is asked for moves."""
        return contextlib.nullcontext()

    def takes(self, arguments: int) -> bool:
        """Whether the player can be called with that many arguments."""
        try:
            signature_of(self.player).bind(*range(arguments))
        except TypeError:
            return False
        except ValueError:  # compiled code that does not say
            pass
        return True

    def on_arrays(self) -> Callable[[Any], Any]:
        """The player as a function of a NumPy batch."""
        return self.player

    def copy_of(self, holder: Any) -> Any:
        """A deep copy of something that holds the player."""
        return copy.deepcopy(holder)

    def reset(self) -> None:
        """Make the player forget its last game."""
        self.player.reset()


def handling_of(player: Any) -> Handling:
    if module_of(player) is None:
        return Handling(player)
    return extension("external.modules.handling:ModuleHandling")(player)
