"""What a learner sees and does: its spaces, which also record the game for whatever saves them."""

from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from ..kernels import views
from ..plumbing.checks import one_of
from .positions import Positions
from .rules import Rules

# Libraries save a model's spaces with it, and observation wrappers leave the action space alone. So a label
# there tells us, for any model, which game it was trained on. Spaces compare equal without it.
LABEL = "chain_reaction"
OBSERVATIONS = "planes", "board"


class Interface(NamedTuple):
    rules: Rules
    observation: str = "planes"  # or "board"
    both_sides: bool = False  # whether the learner is shown every ply, and not only its own turns

    @property
    def shape(self) -> tuple[int, ...]:
        return self.rules.observation_shape[self.observation == "board" :]

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(np.int8 if self.observation == "board" else np.float32)

    def spaces(self) -> tuple[spaces.Box, spaces.Discrete]:
        """One game's observation space and action space."""
        low, high = (-3, 3) if self.observation == "board" else (0, 1)
        both: Any = spaces.Box(low, high, self.shape, self.dtype.type), spaces.Discrete(self.rules.cells)
        for space in both:
            setattr(space, LABEL, self._asdict() | {"rules": str(self.rules)})
        return both

    @classmethod
    def from_label(cls, label: dict[str, Any] | None) -> "Interface | None":
        if not label:
            return None
        return cls(
            Rules.parse(label["rules"]),
            one_of("observation", label["observation"], OBSERVATIONS),
            bool(label["both_sides"]),
        )

    def observe(self, positions: Positions) -> np.ndarray:
        """(n, *shape): what each mover sees."""
        out = np.empty((len(positions), *self.shape), self.dtype)
        views.observations(self.rules.grid, positions.bitboards, out)
        return out

    def could_show(self, observations: np.ndarray) -> bool:
        """Whether these, (n, ...) of any shape, are plain observations of this game."""
        planes, masses = observations.reshape(len(observations), -1, self.rules.cells), self.rules.critical_mass.ravel()
        if self.observation == "board":
            return bool(observations.dtype == np.int8 and (np.abs(planes) < masses).all())
        orbs = planes[:, :-1]
        return bool(
            np.isin(orbs, (0, 1)).all() and (orbs.sum(axis=1) <= 1).all() and (planes[:, -1] == masses / 4).all()
        )
