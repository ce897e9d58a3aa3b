"""Stable-Baselines3 models as agents, playing the game that they were trained on and seeing what they saw."""

import copy
import pickle
from typing import Any

import cloudpickle
import numpy as np

from ..game.positions import Positions
from ..game.rules import Rules, RulesLike, as_rules
from ..game.state import State
from ..plumbing.checks import one_of
from ..plumbing.forks import torch_made_safe
from .base import Agent, BatchAgent, GameAware, Slots, Turns
from .sampling import choose, valid_temperature
from .sight import Sight, Traces, sights
from .stage import Lens, Wrap, concatenate

_HEADS = ("q_net", "quantile_net", "get_distribution")


def is_model(agent: object) -> bool:
    return hasattr(agent, "predict") and hasattr(agent, "observation_space") and not isinstance(agent, Agent | type)


class ModelAgent(GameAware):
    """Plays its favourite legal move, masked in training or not, or samples one at a `temperature` above 0."""

    def __init__(
        self,
        policy: Any,
        traces: Traces,
        venv: Any = None,
        *,
        temperature: float = 0,
        wrap: Wrap | str | None = None,
        rules: RulesLike | None = None,
        transfer: bool = False,
        seed: int | None = None,
    ) -> None:
        """`rules` says which it was trained on, if it cannot. With `transfer` it may play the other variant too."""
        super().__init__(seed)
        if not any(hasattr(policy, head) for head in _HEADS):
            raise ValueError(
                f"{type(policy).__name__} gives neither logits nor action values: "
                "pass a function (observation, mask) -> action in its place"
            )
        if wrap is not None and not callable(wrap):
            one_of("wrap, unless it is a function,", wrap, ("none",))
            wrap = _unwrapped
        self.policy, self.temperature = policy, valid_temperature(temperature)
        self.transfer = one_of("transfer", transfer, (False, True))
        self.sights = {sight.interface.rules: sight for sight in sights(traces, venv, wrap)}
        if rules is not None:
            self.sights = {as_rules(rules): self._sight(as_rules(rules))}
        self.has_memory = self._recurrent or any(sight.has_memory for sight in self.sights.values())
        if self.has_memory and any(sight.interface.both_sides for sight in self.sights.values()):
            raise ValueError(
                "the model has memory and was trained with opponent=None, so it saw both players' turns: "
                "pass an object with reset() and select_move(state) that shows it those"
            )
        self._sit(0)

    @classmethod
    def of(
        cls,
        model: Any,
        temperature: float = 0,
        wrap: Wrap | str | None = None,
        rules: RulesLike | None = None,
        transfer: bool = False,
        frozen: bool = False,
        seed: int | None = None,
    ) -> "ModelAgent":
        """A live model. It goes on changing as it learns, unless it is `frozen` as it is now."""
        policy, venv = getattr(model, "policy", model), getattr(model, "env", None)
        agent = cls(
            policy,
            Traces.of(model),
            venv,
            temperature=temperature,
            wrap=wrap,
            rules=rules,
            transfer=transfer,
            seed=seed,
        )
        agent.name = type(model).__name__
        return copy.deepcopy(agent) if one_of("frozen", frozen, (False, True)) else agent

    def own_rules(self) -> Rules:
        if len(self.sights) > 1:
            raise ValueError(
                f"{self.name} does not record whether it was trained on {' or '.join(map(str, self.sights))}: say "
                f"which, as in make_agent(model, rules='{next(iter(self.sights))}') or model.zip:rules=..."
            )
        return next(iter(self.sights))

    def check_rules(self, rules: Rules) -> None:
        self._sight(rules)

    def at_table(self, slots: int) -> BatchAgent:
        twin = copy.copy(self)
        twin._sit(slots)
        return twin

    def take_turns(self, turns: Turns) -> np.ndarray:
        cells = choose(self._logits(turns), self.temperature, turns.noise)
        self._played[turns.slots] = cells
        return cells

    def move_values(self, state: State) -> dict[int, float]:
        """Logits or action values. A model with memory gives those of a game that starts here."""
        twin = copy.copy(self)
        twin._sit(1)
        logits = twin._logits(Turns.apart(Positions.of([state]), np.zeros(1, np.uint64)))[0]
        return {move: float(logits[move]) for move in state.legal_moves()}

    def describe(self, value: float) -> str:
        return f"{value:.2f}"

    def __copy__(self) -> "ModelAgent":
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    def __getstate__(self) -> bytes:
        """What playing needs, in a form that any pickler can send to a worker."""
        # The last distribution holds a graph of gradients, which cannot be copied.
        unwanted = (
            getattr(self.policy, "optimizer", None),
            getattr(getattr(self.policy, "action_dist", None), "distribution", None),
        )
        policy = copy.deepcopy(self.policy, {id(each): None for each in unwanted})
        policy.zero_grad()
        return cloudpickle.dumps(vars(self) | {"policy": policy, "_own_game": None})

    def __setstate__(self, state: bytes) -> None:
        with torch_made_safe():
            vars(self).update(pickle.loads(state))

    @property
    def _recurrent(self) -> bool:
        return hasattr(self.policy, "lstm_actor")

    def _sit(self, slots: int) -> None:
        """Start with nothing remembered of any of `slots` games."""
        self._slots, self._played, self._own_game = Slots(slots), np.zeros(slots, np.int64), None
        self._lenses: dict[int, Lens] = {}
        if self._recurrent:
            lstm = self.policy.lstm_actor
            self._hidden = np.zeros((2, lstm.num_layers, slots, lstm.hidden_size), np.float32)

    def _sight(self, rules: Rules) -> Sight:
        if rules in self.sights:
            return self.sights[rules]
        for own, sight in self.sights.items():
            if self.transfer and own.observation_shape == rules.observation_shape:
                return Sight(sight.interface._replace(rules=rules), sight.wraps)
        raise ValueError(
            f"{self.name} was trained for {' or '.join(map(str, self.sights))} and cannot play {rules}: use the "
            "rules it was trained on or, for the other variant of its board, pass transfer=true"
        )

    def _observations(self, turns: Turns, new: np.ndarray) -> Any:
        sight = self._sight(turns.positions.rules)
        if not sight.wraps:
            return turns.positions.observations(sight.interface.observation)
        seen = []
        for state, slot, first in zip(turns.positions, turns.slots.tolist(), new.tolist(), strict=True):
            if slot not in self._lenses:
                self._lenses[slot] = sight.lens()
            seen.append(self._lenses[slot].see(state, None if first else int(self._played[slot])))
        return concatenate(seen)

    def _logits(self, turns: Turns) -> np.ndarray:
        """(n, cells) logits or action values, -inf for illegal moves."""
        import torch

        policy, new = self.policy, self._slots.new_games(turns)
        policy.set_training_mode(False)
        with torch.no_grad():
            observations, _ = policy.obs_to_tensor(self._observations(turns, new))
            if hasattr(policy, "q_net"):
                logits = policy.q_net(observations)
            elif hasattr(policy, "quantile_net"):
                logits = policy.quantile_net(observations).mean(dim=1)
            elif self._recurrent:
                hidden = tuple(torch.tensor(part[:, turns.slots], device=policy.device) for part in self._hidden)
                starts = torch.tensor(new, dtype=torch.float32, device=policy.device)
                distribution, hidden = policy.get_distribution(observations, hidden, starts)
                self._hidden[:, :, turns.slots] = torch.stack(hidden).cpu().numpy()
                logits = distribution.distribution.logits
            else:
                logits = policy.get_distribution(observations).distribution.logits
        return np.where(turns.positions.masks(), logits.cpu().numpy(), -np.inf)


def _unwrapped(env: Any) -> Any:
    return env
