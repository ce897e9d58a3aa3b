"""Any kind of agent object as a `BatchAgent`."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from ..positions import Positions
from ..state import State
from .base import SMALL_BATCH, Agent, AgentError, BatchAgent, illegal_move_error
from .models import ModelAgent


class OneByOne(BatchAgent):
    """A function of a `State`, asked about one position at a time."""

    games_at_once = SMALL_BATCH
    one_by_one = True

    def __init__(self, choose: Callable[[State], Any], name: str) -> None:
        super().__init__()
        self.choose, self.name = choose, name

    def select_moves(self, positions: Positions, noise: np.ndarray) -> np.ndarray:
        return np.array([self._ask(state) for state in positions], np.int64)

    def _ask(self, state: State) -> int:
        try:
            move = self.choose(state)
        except Exception as error:
            raise AgentError(f"agent {self.name!r} raised {error!r} in {state!r}") from error
        try:
            return operator.index(np.int64(operator.index(move)))
        except (TypeError, OverflowError):
            raise illegal_move_error(self, state, move) from None


class _Policy:
    def __init__(self, function: Callable[[np.ndarray, np.ndarray], Any]) -> None:
        self.function = function

    def __call__(self, state: State) -> Any:
        return self.function(state.observation(), state.action_mask())


def batched(agent: Any) -> BatchAgent:
    """Any kind of agent object as a `BatchAgent`."""
    if isinstance(agent, BatchAgent):
        return agent
    if isinstance(agent, Agent) and not isinstance(agent, type):
        return OneByOne(agent.select_move, str(getattr(agent, "name", type(agent).__name__)))
    if hasattr(agent, "predict") and hasattr(agent, "observation_space"):
        return ModelAgent(agent)
    if callable(agent) and not isinstance(agent, type):
        return OneByOne(_Policy(agent), getattr(agent, "__name__", type(agent).__name__))
    raise ValueError(
        f"{agent!r} is not an agent: give a spec such as 'minimax:depth=3', an object with "
        "select_move(state), a Stable-Baselines3 model or a function (observation, mask) -> action"
    )
