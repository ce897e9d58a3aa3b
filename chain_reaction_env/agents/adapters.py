"""Any kind of agent object as a `BatchAgent`."""

import copy
import operator
import weakref
from typing import Any, ClassVar

import numpy as np

from ..game.positions import Positions
from ..game.rules import Rules
from ..game.state import State
from .base import SMALL_BATCH, Agent, AgentError, BatchAgent, GameAware, Slots, Turns, ask, illegal_move_error
from .models import ModelAgent, is_model


class OneByOne(BatchAgent):
    """An object with `select_move`, or a function of the observation and the mask, asked a position at a time."""

    games_at_once = SMALL_BATCH
    one_by_one = True

    def __init__(self, player: Any) -> None:
        self.player, self.rules = player, getattr(player, "rules", None)
        self.name = str(getattr(player, "name", getattr(player, "__name__", type(player).__name__)))
        self._takes_states = isinstance(player, Agent)

    def select_moves(self, positions: Positions, noise: np.ndarray) -> np.ndarray:
        return np.array([self._ask(state) for state in positions], np.int64)

    def _ask(self, state: State) -> int:
        try:
            player = self.player
            move = player.select_move(state) if self._takes_states else player(state.observation(), state.action_mask())
        except Exception as error:
            raise AgentError(f"agent {self.name!r} raised {error!r} in {state!r}") from error
        try:
            return operator.index(np.int64(operator.index(move)))
        except (TypeError, OverflowError):
            raise illegal_move_error(self, state, move) from None


class Remembering(GameAware):
    """An agent with `reset()`. Each game is followed by one object, from its first turn to its last.

    A table of one game uses the caller's own object, unless another table is using it. All others get copies.
    """

    games_at_once = 1
    has_memory = one_by_one = True
    _borrowers: ClassVar[weakref.WeakValueDictionary[int, "Remembering"]] = weakref.WeakValueDictionary()

    def __init__(self, player: Any, slots: int = 1) -> None:
        self.player, self._plain = player, _forgetful(player)
        self.name = self._plain.name
        self._slots, self._alone = Slots(slots), slots == 1
        self._followers: dict[int, Any] = {}

    def at_table(self, slots: int) -> BatchAgent:
        twin = Remembering(self.player, slots)
        twin.name = self.name
        return twin

    def take_turns(self, turns: Turns) -> np.ndarray:
        cells = np.empty(len(turns.slots), np.int64)
        for i, (slot, new) in enumerate(zip(turns.slots.tolist(), self._slots.new_games(turns), strict=True)):
            if slot not in self._followers:
                self._followers[slot] = self._borrow()
            if new:
                self._followers[slot].reset()
            follower = _forgetful(self._followers[slot])
            cells[i] = ask(follower, turns.take(np.array([i])))[0]
        return cells

    def check_rules(self, rules: Rules) -> None:
        self._plain.check_rules(rules)

    def own_rules(self) -> Rules | None:
        return self._plain.own_rules()

    def _borrow(self) -> Any:
        if self._alone and self._borrowers.setdefault(id(self.player), self) is self:
            return self.player
        try:
            return copy.deepcopy(self.player)
        except Exception as error:
            raise AgentError(
                f"agent {self.name!r} has memory, so each game needs its own copy, but copying it raised {error!r}: "
                "give its class a __deepcopy__"
            ) from error


def batched(agent: Any) -> BatchAgent:
    """Any kind of agent object as a `BatchAgent`."""
    if is_model(agent):
        return ModelAgent.of(agent)
    if isinstance(agent, type) or not (isinstance(agent, Agent) or callable(agent)):
        raise ValueError(
            f"{agent!r} is not an agent: give a spec such as 'minimax:depth=3', an object with "
            "select_move(state), a Stable-Baselines3 model or a function (observation, mask) -> action"
        )
    if callable(getattr(agent, "reset", None)) and not isinstance(agent, GameAware):
        return Remembering(agent)
    return _forgetful(agent)


def _forgetful(agent: Any) -> BatchAgent:
    return agent if isinstance(agent, BatchAgent) else OneByOne(agent)
