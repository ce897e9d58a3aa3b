"""What a learner sees and does: its spaces, which also record the game for whatever saves them."""

from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from .positions import Positions
from .rules import Rules

# Libraries save a model's spaces with it, and observation wrappers leave the action space alone. So a label
# there tells us, for any model, which game it was trained on. Spaces compare equal without it.
LABEL = "chain_reaction"


class Interface(NamedTuple):
    rules: Rules
    both_sides: bool = False  # whether the learner is shown every ply, and not only its own turns

    def spaces(self) -> tuple[spaces.Box, spaces.Discrete]:
        """One game's observation space and action space."""
        actions: spaces.Discrete = spaces.Discrete(self.rules.cells)
        setattr(actions, LABEL, self._asdict() | {"rules": str(self.rules)})
        return spaces.Box(0, 1, self.rules.observation_shape, np.float32), actions

    @classmethod
    def from_label(cls, label: dict[str, Any] | None) -> "Interface | None":
        return cls(Rules.parse(label["rules"]), bool(label["both_sides"])) if label else None

    def observe(self, positions: Positions) -> np.ndarray:
        """What each mover sees."""
        return positions.observations()

    def could_show(self, observations: np.ndarray) -> bool:
        """Whether these, (n, ...) of any shape, are plain observations of this game."""
        planes = observations.reshape(len(observations), -1, self.rules.cells)
        orbs, masses = planes[:, :-1], self.rules.blank_observation[-1].ravel()
        return bool(np.isin(orbs, (0, 1)).all() and (orbs.sum(axis=1) <= 1).all() and (planes[:, -1] == masses).all())
