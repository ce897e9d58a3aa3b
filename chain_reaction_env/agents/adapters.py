"""Adapters that turn any kind of agent object into a `BatchAgent`.

Here a "player" is the user's own object, which an adapter wraps. A "module" is a `torch.nn.Module`, and a "model" comes
from Stable-Baselines3. A runner (`GameRunner`) plays many games at once, each in a numbered place called a slot.
"""

import functools
import operator
import weakref
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from ..game.rules import Rules, RulesLike
from ..game.state import State
from ..plumbing.checks import one_of
from ..plumbing.extensions import extension
from .base import SMALL_BATCH, BatchAgent, Turns, ask
from .declaring import DeclaringAgent
from .errors import AgentError, UnfitAgent, illegal_move_error
from .handling import ArrayFunction, handling_of, is_model, is_module, module_of
from .per_game import NewGames, PerGameAgent
from .policy import PolicyAgent
from .protocols import Agent, name_of


class OneByOne(DeclaringAgent):
    """An adapter that asks a player about one position at a time.

    The player is either an object with a `select_move` method, or a function `(observation, mask) -> action`.
    """

    games_at_once = SMALL_BATCH
    one_by_one = True

    def __init__(self, player: Any, observation: str | None = None, rules: RulesLike | None = None) -> None:
        super().__init__(player, observation, rules)
        self.player = player
        self.name = name_of(player)
        self._takes_states = isinstance(player, Agent)
        self._has_moved = False

    def take_turns(self, turns: Turns) -> np.ndarray:
        kind = self.observation or turns.observation
        with handling_of(self.player).playing():
            return np.array([self._ask(state, kind) for state in turns.positions], np.int64)

    def observes(self) -> str | None:
        return None if self._takes_states else super().observes()

    def move_values(self, state: State) -> dict[int, float] | None:
        return self.player.move_values(state) if hasattr(self.player, "move_values") else None

    def describe(self, value: float) -> str:
        return f"{value:.3g}" if hasattr(self.player, "move_values") else super().describe(value)

    def _ask(self, state: State, kind: str) -> int:
        try:
            if self._takes_states:
                move = self.player.select_move(state)
            else:
                move = self.player(state.observation(kind=kind), state.action_mask())
        except (Exception, SystemExit) as error:
            failure = AgentError.from_exception(self.name, error, f"in {state!r}")
            calls_a_module = not self._takes_states and module_of(self.player) is not None
            if self._has_moved or not calls_a_module:
                raise failure from error
            # A module has failed before its first move. It probably expects other arguments, so the error gives a hint.
            raise UnfitAgent(
                f"{failure}. A module that needs the mask is given NumPy arrays of one position, and must return a "
                "move. To play by logits, give the mask a default, as in forward(self, observations, mask=None)"
            ) from error
        try:
            integer = operator.index(move)  # raises TypeError for anything but an integer
            cell = int(np.int64(integer))  # raises OverflowError if the integer is too large
        except (TypeError, OverflowError):
            raise self._not_a_move_error(state, move) from None
        self._has_moved = True
        return cell

    def _not_a_move_error(self, state: State, answer: Any) -> AgentError:
        """The error for an answer that is not a move.

        If the player's first answer holds a score for each cell, the error explains how to use `PolicyAgent` instead.
        """
        maybe_scores = answer[0] if isinstance(answer, tuple) and answer else answer  # a tuple may be (scores, value)
        shape = (len(maybe_scores),) if isinstance(maybe_scores, list) else tuple(getattr(maybe_scores, "shape", ()))
        if self._has_moved or np.prod(shape) != state.rules.cells:
            return illegal_move_error(self.name, state, answer)
        return UnfitAgent(
            f"agent {self.name!r} returned an array of shape {shape}, and must return one move, an integer. To play "
            "by logits, write forward(observations) for a batch and pass PolicyAgent(forward), which masks for you",
            "illegal move",
        )


class AgentWithReset(PerGameAgent):
    """An adapter for a player that has `reset()`, and so may remember a game. The same object plays a whole game.

    A runner with a single slot uses the user's own object, unless another runner is using that object. In all other
    cases, each slot gets a copy.

    A PyTorch network is always copied, and is copied afresh for each game. So playing never changes the user's own
    network, and each new game uses whatever that network has learned since the last game began.
    """

    games_at_once = 1
    has_memory = True
    one_by_one = True
    # Maps `id(player)` to the `AgentWithReset` that is playing with the original of that player, rather than a copy.
    _borrowers: ClassVar[weakref.WeakValueDictionary[int, "AgentWithReset"]] = weakref.WeakValueDictionary()

    def __init__(self, player: Any, adapter: BatchAgent, slots: int = 1) -> None:
        """Wrap `player`, which has the memory, and `adapter`, which asks `player` for its moves."""
        self.player = player
        self._adapter = adapter
        self.name = adapter.name
        self._is_network = is_module(player)
        self._game_tracker = NewGames(slots)  # detects when a new game begins in a slot
        self._may_use_original = slots == 1 and not self._is_network  # the original is the user's own object
        # For each slot, the (player, adapter) that plays the slot's game
        self._players_by_slot: dict[int, tuple[Any, BatchAgent]] = {}

    def with_slots(self, slots: int) -> BatchAgent:
        twin = AgentWithReset(self.player, self._adapter, slots)
        twin.name = self.name
        return twin

    def take_turns(self, turns: Turns) -> np.ndarray:
        cells = np.empty(len(turns.slots), np.int64)
        slots = turns.slots.tolist()
        new_games = self._game_tracker.new_games(turns)
        for i, (slot, is_new_game) in enumerate(zip(slots, new_games, strict=True)):
            if slot not in self._players_by_slot or (is_new_game and self._is_network):
                self._players_by_slot[slot] = self._player_for_a_slot()
            player, adapter = self._players_by_slot[slot]
            if is_new_game:
                handling_of(player).reset()
            cells[i] = ask(adapter, turns.take(np.array([i])))[0]
        return cells

    def check_rules(self, rules: Rules) -> None:
        self._adapter.check_rules(rules)

    def own_rules(self) -> Rules | None:
        return self._adapter.own_rules()

    def observes(self) -> str | None:
        return self._adapter.observes()

    def move_values(self, state: State) -> dict[int, float] | None:
        """The player's move values. For a network this is None, because asking the network would change its memory."""
        return None if self._is_network else self._adapter.move_values(state)

    def _player_for_a_slot(self) -> tuple[Any, BatchAgent]:
        """The player and adapter for one slot: the originals if they may be used, and otherwise copies."""
        if self._may_use_original:
            borrower = self._borrowers.setdefault(id(self.player), self)
            if borrower is self:
                return self.player, self._adapter
        try:
            return handling_of(self.player).copy_of((self.player, self._adapter))
        except Exception as error:
            raise AgentError(
                f"agent {self.name!r} has memory, so each game needs its own copy, but copying it raised {error!r}: "
                "give its class a __deepcopy__"
            ) from error


def adapter_for(agent: Any) -> Callable[..., Agent]:
    """Return a function that, when called, gives `agent` as an object with `select_move`.

    That function takes the options that `make_agent` accepts for this kind of agent.
    """
    if is_model(agent):
        # The None is the argument `facts`. It makes `ModelAgent` read the details of training from the model itself.
        return functools.partial(extension("external.models.agent:ModelAgent"), agent, None)
    if isinstance(agent, type):
        raise ValueError(f"{agent.__name__} is a class, and an agent is an object: pass {agent.__name__}()")
    if isinstance(agent, Agent):
        return lambda: agent
    takes = handling_of(agent).takes  # `takes(n)` says whether the agent can be called with n arguments
    if module_of(agent) is not None and takes(1):
        return functools.partial(_adapt_module, agent)
    if callable(agent) and takes(2):
        return functools.partial(_adapt_function, agent)
    if callable(agent) and takes(1):
        raise ValueError(
            f"{name_of(agent)} takes one argument. If it gives logits for a NumPy batch of observations, pass "
            f"PolicyAgent({name_of(agent)}). If it chooses one move, write it as (observation, mask) -> action"
        )
    if callable(agent) and takes(0):
        raise ValueError(f"{name_of(agent)} takes no argument. If it makes your agent, pass {name_of(agent)}()")
    raise ValueError(
        f"{agent!r:.80} is not an agent: give a spec such as 'minimax:depth=3', a torch.nn.Module, a Stable-Baselines3 "
        "model, an object with select_move(state) or a function (observation, mask) -> action"
    )


def to_batch_agent(agent: Agent) -> BatchAgent:
    """Return `agent` as a `BatchAgent`, which can be asked about many games at once."""
    if type(agent) is PolicyAgent and isinstance(agent.forward, ArrayFunction):
        # The policy is a PyTorch module or one of its methods, so any `reset()` belongs to that module.
        return _wrap_if_it_has_memory(module_of(agent.forward.function), agent)
    adapter = agent if isinstance(agent, BatchAgent) else OneByOne(agent)
    return _wrap_if_it_has_memory(agent, adapter)


def _adapt_function(function: Any, observation: str | None = None, rules: RulesLike | None = None) -> BatchAgent:
    return _wrap_if_it_has_memory(function, OneByOne(function, observation, rules))


def _adapt_module(
    module: Any,
    observation: str | None = None,
    rules: RulesLike | None = None,
    temperature: float = 0,
    pad: bool = False,
    frozen: bool = False,
    seed: int | None = None,
) -> BatchAgent:
    frozen = one_of("frozen", frozen, (False, True))
    if frozen:
        module = handling_of(module).copy_of(module)
    return _wrap_if_it_has_memory(module, PolicyAgent(module, observation, rules, temperature, pad, seed))


def _wrap_if_it_has_memory(player: Any, adapter: BatchAgent) -> BatchAgent:
    """Wrap `adapter` in `AgentWithReset` if the player has `reset()`, unless the player says that it has no memory."""
    inner = handling_of(player).inner()
    # A `PerGameAgent` has `reset()`, but needs no wrapper because it keeps its games apart by itself.
    if not callable(getattr(inner, "reset", None)) or isinstance(player, PerGameAgent):
        return adapter
    # `has_memory = False` says that the player has no memory. Ignore it on a `BatchAgent`, where it is the default.
    denies_memory = not isinstance(inner, BatchAgent) and getattr(inner, "has_memory", True) is False
    return adapter if denies_memory else AgentWithReset(player, adapter)
