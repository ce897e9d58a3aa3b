"""Stable-Baselines3 models as agents. A model plays the game that it was trained on, with the same observations."""

import pickle
from typing import Any

import cloudpickle
import numpy as np

from chain_reaction_env.agents.base import Turns
from chain_reaction_env.agents.per_game import NewGames, PerGameAgent
from chain_reaction_env.agents.policy import PolicyAgent
from chain_reaction_env.game.observations import kind_name
from chain_reaction_env.game.rules import Rules, RulesLike, as_rules
from chain_reaction_env.plumbing.arrays import as_numpy
from chain_reaction_env.plumbing.checks import one_of
from chain_reaction_env.plumbing.forks import torch_made_safe

from .preprocessing import ModelFacts, Preprocessing, find_preprocessing
from .wrapper_stack import Wrap, WrapperStack, concatenate


class ModelAgent(PerGameAgent, PolicyAgent):
    """An agent that plays a model's policy, whether or not the model was trained with action masks.

    The agent changes as the model goes on learning, unless it is `frozen`.
    """

    # `with_slots` sets up these attributes. A slot is the index of one of the games that the agent plays at once.
    _game_tracker: NewGames  # detects when a new game starts in a slot
    _previous_moves: np.ndarray  # the model's previous move in each slot
    _stacks: dict[int, WrapperStack]  # each slot's own observation wrappers
    _hidden: np.ndarray  # (2, layers, slots, units): the hidden state and the cell state, if the policy has an LSTM

    def __init__(
        self,
        model: Any,
        facts: ModelFacts | None,
        temperature: float = 0,
        wrap: Wrap | str | None = None,
        rules: RulesLike | None = None,
        transfer: bool = False,
        frozen: bool = False,
        seed: int | None = None,
    ) -> None:
        """Make the agent, and work out how the model saw the game.

        `facts` holds what a saved model records about its training. If it is None, the facts are read from `model`.
        `wrap(env)` returns `env` inside the observation wrappers used in training. If there were none, `wrap` may be
        "none".

        Pass `rules` if the model does not record which rules it was trained on. With `transfer`, the model may play any
        rules that fit its network.
        """
        self.policy = getattr(model, "policy", model)
        if not any(hasattr(self.policy, head) for head in ("q_net", "quantile_net", "get_distribution")):
            raise ValueError(
                f"{type(self.policy).__name__} gives neither logits nor action values: "
                "pass a function (observation, mask) -> action in its place"
            )
        super().__init__(self.policy, temperature=temperature, seed=seed)
        if wrap is not None and not callable(wrap):
            one_of("wrap", wrap, ("none",), alternative="a function")  # raises ValueError for any other text
            wrap = _add_no_wrappers
        self.name = type(model).__name__
        self.transfer = one_of("transfer", transfer, (False, True))
        stated_rules = None if rules is None else as_rules(rules)
        # Each "way" is a `Preprocessing`, one possible combination of the training's rules, observation and wrappers.
        ways = find_preprocessing(facts or ModelFacts.of(model), model, wrap, stated_rules)
        self.preprocessing_by_rules = {way.interface.rules: way for way in ways}
        self._training_rules = set(self.preprocessing_by_rules)
        if stated_rules:
            self.preprocessing_by_rules = {stated_rules: self._preprocessing(stated_rules)}
        has_lstm = hasattr(self.policy, "lstm_actor")
        self.has_memory = has_lstm or any(way.stack().has_memory for way in self.preprocessing_by_rules.values())
        self.trained_without_opponent = any(way.interface.both_sides for way in self.preprocessing_by_rules.values())
        if self.has_memory and self.trained_without_opponent:
            raise ValueError(
                "the model has memory and was trained with opponent=None, so it saw both players' turns: "
                "pass an object with reset() and select_move(state) that shows the model all those turns"
            )
        if one_of("frozen", frozen, (False, True)):
            self.__setstate__(self.__getstate__())  # replaces the policy with a copy

    def own_rules(self) -> Rules:
        candidates = list(self.preprocessing_by_rules)
        if len(candidates) > 1:
            raise ValueError(
                f"{self.name} does not record whether it was last trained on {' or '.join(map(str, candidates))}: "
                f"say which, as in make_agent(model, rules='{candidates[0]}') or model.zip:rules=..."
            )
        return candidates[0]

    def check_rules(self, rules: Rules) -> None:
        self._preprocessing(rules)

    def observes(self) -> str:
        first_way = next(iter(self.preprocessing_by_rules.values()))
        return first_way.interface.observation

    def with_slots(self, slots: int) -> "ModelAgent":
        twin = object.__new__(type(self))
        twin.__dict__ = dict(self.__dict__)  # `copy.copy` would pickle the policy, through `__getstate__`
        twin._single_game_agent = None  # the twin does not share the game that `select_move` has been following
        twin._game_tracker = NewGames(slots)
        twin._previous_moves = np.zeros(slots, np.int64)
        twin._stacks = {}
        if lstm := getattr(self.policy, "lstm_actor", None):
            twin._hidden = np.zeros((2, lstm.num_layers, slots, lstm.hidden_size), np.float32)
        return twin

    def take_turns(self, turns: Turns) -> np.ndarray:
        cells = super().take_turns(turns)
        self._previous_moves[turns.slots] = cells
        return cells

    def __getstate__(self) -> bytes:
        """The state that playing needs, as bytes, so that any pickler can send it to a worker."""
        from ..modules.calling import copy_of

        optimiser = getattr(self.policy, "optimizer", None)
        memo: dict[int, Any] = {id(optimiser): None}  # tells `deepcopy` to put None in place of the optimiser
        policy = copy_of(self.policy, memo)
        policy.zero_grad()
        # Leave out the inherited `forward`, which holds the original policy. `ModelAgent` never calls `forward`.
        return cloudpickle.dumps(vars(self) | {"policy": policy, "forward": None, "_single_game_agent": None})

    def __setstate__(self, state: bytes) -> None:
        with torch_made_safe():
            vars(self).update(pickle.loads(state))

    def _preprocessing(self, rules: Rules) -> Preprocessing:
        """How the model is shown games under `rules`. Raise ValueError if it cannot play them."""
        if rules in self.preprocessing_by_rules:
            return self.preprocessing_by_rules[rules]
        own_rules, way = next(iter(self.preprocessing_by_rules.items()))
        kind_name(way.interface.observation, rules)  # raises ValueError if these rules lack that kind of observation
        if own_rules.observation_shape != rules.observation_shape and not self._fits_any_board(way):
            advice = "its network takes only that board. MovePolicy and BoardPolicy, with no wrappers, take any"
        elif not self.transfer:
            advice = "use the rules that it was trained on, or pass transfer=true"
        else:
            return Preprocessing(way.interface._replace(rules=rules), way.wraps)
        trained_for = " or ".join(map(str, self.preprocessing_by_rules))
        raise ValueError(f"{self.name} was trained for {trained_for} and cannot play {rules}: {advice}")

    def _fits_any_board(self, way: Preprocessing) -> bool:
        """Whether the model can play on any board. It needs a policy with `logits_for(positions)`, and no wrappers."""
        return hasattr(self.policy, "logits_for") and not way.wraps

    def _observations(self, turns: Turns, new: np.ndarray) -> Any:
        """The batch of observations for the model. `new` marks the games in which this is the model's first turn."""
        way = self._preprocessing(turns.positions.rules)
        if not way.wraps:
            return turns.positions.observations(way.interface.observation)
        seen = []
        for state, slot, first in zip(turns.positions, turns.slots.tolist(), new.tolist(), strict=True):
            if slot not in self._stacks:
                self._stacks[slot] = way.stack()
            last_action = None if first else int(self._previous_moves[slot])
            seen.append(self._stacks[slot].see(state, last_action))
        return concatenate(seen)

    def _scores(self, turns: Turns) -> np.ndarray:
        """The policy's logits or action values, in an array of shape (games, cells)."""
        import torch

        from ..modules.calling import evaluation_mode

        policy = self.policy
        rules = turns.positions.rules
        # Under rules that the model was not trained on, observations may have the wrong shape. So pass the positions.
        if rules not in self._training_rules and self._fits_any_board(self._preprocessing(rules)):
            with evaluation_mode(policy):
                return as_numpy(policy.logits_for(turns.positions))
        new = self._game_tracker.new_games(turns)
        observations, _ = policy.obs_to_tensor(self._observations(turns, new))
        with evaluation_mode(policy):
            if hasattr(policy, "q_net"):  # DQN
                return as_numpy(policy.q_net(observations))
            if hasattr(policy, "quantile_net"):  # QR-DQN, where a move's value is the mean of its quantiles
                return as_numpy(policy.quantile_net(observations).mean(dim=1))
            if not hasattr(policy, "lstm_actor"):
                return as_numpy(policy.get_distribution(observations).distribution.logits)
            # The policy has an LSTM, so each game's state is carried from one turn to the next.
            hidden = tuple(torch.tensor(part[:, turns.slots], device=policy.device) for part in self._hidden)
            starts = torch.tensor(new, dtype=torch.float32, device=policy.device)
            distribution, hidden = policy.get_distribution(observations, hidden, starts)
            self._hidden[:, :, turns.slots] = as_numpy(torch.stack(hidden))
            return as_numpy(distribution.distribution.logits)


def _add_no_wrappers(env: Any) -> Any:
    return env
