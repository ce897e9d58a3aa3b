"""The base class of the agents that play on behalf of a user's object."""

from typing import Any

import numpy as np

from ..game.observations import kind_name
from ..game.positions import Positions
from ..game.rules import Rules, RulesLike, as_rules
from .base import BatchAgent, Turns
from .handling import handling_of


class _Unstated(str):
    """The type of `UNSTATED` below. It makes the default "planes" distinct from a "planes" that the user passed."""


# A default for the argument `observation`. It means "planes", unless the user's object declares another kind.
UNSTATED = _Unstated("planes")


class DeclaringAgent(BatchAgent):
    """An agent that plays on behalf of a user's object, `player`.

    The object may have an attribute `observation`, which declares the kind of observation that it needs, and an
    attribute `rules`. Arguments given to the constructor take priority over those attributes.

    If `self.observation` ends up as None, the agent sees the kind that `Turns.observation` names. If `self.rules` ends
    up as None, the agent is not tied to one set of rules.
    """

    def __init__(self, player: Any, observation: str | None, rules: RulesLike | None, seed: int | None = None) -> None:
        super().__init__(seed)
        player = handling_of(player).inner()
        stated = observation is not None and observation is not UNSTATED
        declared_observation = getattr(player, "observation", None)
        if isinstance(declared_observation, str) and not stated:
            observation = declared_observation
        declared_rules = getattr(player, "rules", None)
        if isinstance(declared_rules, Rules | str) and rules is None:
            rules = declared_rules
        self.observation = None if observation is None else kind_name(observation)
        self.rules = None if rules is None else as_rules(rules)

    def check_rules(self, rules: Rules) -> None:
        if self.rules is not None and self.rules != rules:
            raise ValueError(
                f"agent {self.name!r} is made for {self.rules} and cannot play {rules}: change its `rules`"
            )
        kind_name(self.observation or "planes", rules)  # raises if these rules have no such observation

    def observes(self) -> str | None:
        return self.observation or "planes"

    def select_moves(self, positions: Positions, noise: np.ndarray) -> np.ndarray:
        return self.take_turns(Turns.of_separate_games(positions, noise))
