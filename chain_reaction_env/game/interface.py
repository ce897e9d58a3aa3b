"""A learner's observation and action spaces.

The learner is the agent that is being trained. Each space carries a label: an extra attribute that records the fields
of the `Interface` below, such as the rules and the kind of observation.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from .observations import KINDS, could_show, kind_name
from .rules import Rules

# Libraries save a model's spaces with it, so the label tells which game a saved model was trained on. Both spaces are
# labelled, because a wrapper may replace the observation space. Comparisons of spaces ignore labels.
LABEL = "chain_reaction"  # the name of the label's attribute


class Interface(NamedTuple):
    """What a learner is set up for: the rules, the kind of observation, and whether it plays both sides."""

    rules: Rules
    observation: str = "planes"  # a key of `KINDS`
    both_sides: bool = False  # whether the learner is shown every turn, and not only its own turns

    @property
    def shape(self) -> tuple[int, ...]:
        return KINDS[self.observation].shape(self.rules)

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(KINDS[self.observation].dtype)

    @property
    def nbytes(self) -> int:
        """The size of one observation in bytes."""
        return math.prod(self.shape) * self.dtype.itemsize

    def spaces(self) -> tuple[spaces.Box, spaces.Discrete]:
        """Return the observation space and the action space of one game, both with labels."""
        low, high = KINDS[self.observation].bounds
        box = spaces.Box(low, high, self.shape, self.dtype.type)
        moves: spaces.Discrete = spaces.Discrete(self.rules.cells)
        self.label(box, moves)
        return box, moves

    def label(self, *labelled: Any) -> None:
        """Attach a label that records this interface to each space in `labelled`."""
        for space in labelled:
            setattr(space, LABEL, self._asdict() | {"rules": str(self.rules)})

    @classmethod
    def from_label(cls, label: dict[str, Any] | None) -> "Interface | None":
        """Return the interface that a space's label records, or None if there is no label."""
        if not label:
            return None
        return cls(Rules.parse(label["rules"]), kind_name(label["observation"]), bool(label["both_sides"]))

    def could_show(self, observations: np.ndarray) -> bool:
        """Return whether an environment with this interface could have produced all of `observations`.

        The first axis runs over the observations. Each may be flattened, but its values must not have been
        normalised or otherwise altered.
        """
        right_size = math.prod(observations.shape[1:]) == math.prod(self.shape)
        # This calls the function from `observations.py`, which has the same name as this method.
        return right_size and could_show(self.observation, self.rules, observations.reshape(-1, *self.shape))


def masked_observation(keys: Sequence[str], observation: Any, mask: Any) -> dict[str, Any]:
    """Return a dict of an observation and its mask of legal moves, as `wrappers.MaskInObservation` gives them.

    `keys` holds the dict's two keys, such as ("observation", "action_mask").
    """
    return {keys[0]: observation, keys[1]: np.array(mask, bool)}
