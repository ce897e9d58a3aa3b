"""The types of the objects that may be given as an agent."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol, runtime_checkable

from ..game.state import State


@runtime_checkable
class Agent(Protocol):
    """Anything that has `select_move(state)`. If it also has `reset()`, it is shown whole games, one at a time.

    Example:
        >>> class Lowest:
        ...     def select_move(self, state):
        ...         return state.legal_moves()[0]
        >>> isinstance(Lowest(), Agent)
        True
    """

    def select_move(self, state: State) -> int:
        """A legal move, `row * cols + col`, for an unfinished game."""


class Model(Protocol):
    """A model of Stable-Baselines3."""

    observation_space: Any

    def predict(self, *args: Any, **kwargs: Any) -> Any: ...


# A spec such as "minimax:depth=3", a path, an agent, a model, a `torch.nn.Module`, or a function
# (observation, mask) -> action
AnyAgent = str | os.PathLike[str] | Agent | Model | Callable[..., Any]

# One agent, a pool of agents, or None. With None, the caller plays every side.
# A pool is a sequence of agents, or a mapping of agents to their weights. Each episode draws one agent from it.
Opponent = AnyAgent | Sequence[AnyAgent] | Mapping[Any, float] | None


def name_of(agent: Any) -> str:
    return str(getattr(agent, "name", getattr(agent, "__name__", type(agent).__name__)))
