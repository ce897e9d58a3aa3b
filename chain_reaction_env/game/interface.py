"""What a learner sees and does: its spaces, which also record the game for whatever saves them."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from .observations import KINDS, could_show, kind_name
from .rules import Rules

# Libraries save a model's spaces with it, and observation wrappers leave the action space alone. So a label
# there tells us, for any model, which game it was trained on. Spaces compare equal without it.
LABEL = "chain_reaction"


class Interface(NamedTuple):
    rules: Rules
    observation: str = "planes"  # a key of `KINDS`
    both_sides: bool = False  # whether the learner is shown every ply, and not only its own turns

    @property
    def shape(self) -> tuple[int, ...]:
        return KINDS[self.observation].shape(self.rules)

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(KINDS[self.observation].dtype)

    @property
    def nbytes(self) -> int:
        """Of one observation."""
        return math.prod(self.shape) * self.dtype.itemsize

    def spaces(self) -> tuple[spaces.Box, spaces.Discrete]:
        """One game's observation space and action space."""
        box = spaces.Box(*KINDS[self.observation].bounds, self.shape, self.dtype.type)
        moves: spaces.Discrete = spaces.Discrete(self.rules.cells)
        self.label(box, moves)
        return box, moves

    def label(self, *labelled: Any) -> None:
        for space in labelled:
            setattr(space, LABEL, self._asdict() | {"rules": str(self.rules)})

    @classmethod
    def from_label(cls, label: dict[str, Any] | None) -> "Interface | None":
        if not label:
            return None
        return cls(Rules.parse(label["rules"]), kind_name(label["observation"]), bool(label["both_sides"]))

    def could_show(self, observations: np.ndarray) -> bool:
        """Whether these, (n, ...) and perhaps flattened, are plain observations of this game."""
        fits = math.prod(observations.shape[1:]) == math.prod(self.shape)
        return fits and could_show(self.observation, self.rules, observations.reshape(-1, *self.shape))


def paired(keys: Sequence[str], observation: Any, mask: Any) -> dict[str, Any]:
    """An observation with its mask inside, as `MaskInObservation` gives it."""
    return {keys[0]: observation, keys[1]: np.array(mask, bool)}
