"""The base of the agents that play for a user's object, which may declare what it sees and plays."""

from typing import Any

import numpy as np

from ..game.observations import kind_name
from ..game.positions import Positions
from ..game.rules import Rules, RulesLike, as_rules
from .base import BatchAgent, Turns
from .handling import handling_of


class _Unstated(str):
    """A default, which can be told from the same text given by a user."""


UNSTATED = _Unstated("planes")


class DeclaringAgent(BatchAgent):
    """Plays for a user's object. That may say what it sees and plays, by attributes `observation` and `rules`."""

    def __init__(self, player: Any, observation: str | None, rules: RulesLike | None, seed: int | None = None) -> None:
        super().__init__(seed)
        player = handling_of(player).inner()
        stated = observation is not None and observation is not UNSTATED
        declared = getattr(player, "observation", None)
        if isinstance(declared, str) and not stated:
            observation = declared
        declared = getattr(player, "rules", None)
        if isinstance(declared, Rules | str) and rules is None:
            rules = declared
        self.observation = None if observation is None else kind_name(observation)
        self.rules = None if rules is None else as_rules(rules)

    def check_rules(self, rules: Rules) -> None:
        if self.rules not in (None, rules):
            raise ValueError(
                f"agent {self.name!r} is made for {self.rules} and cannot play {rules}: change its `rules`"
            )
        kind_name(self.observation or "planes", rules)

    def observes(self) -> str | None:
        return self.observation or "planes"

    def select_moves(self, positions: Positions, noise: np.ndarray) -> np.ndarray:
        return self.take_turns(Turns.apart(positions, noise))
