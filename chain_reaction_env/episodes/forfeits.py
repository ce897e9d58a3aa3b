"""Noticing a learner that does not know of the mask, and so loses nearly every episode by an illegal move."""

import warnings

import numpy as np

from ..kernels.episodes import FORFEIT, TERMINATED, TRUNCATION

_EPISODES = 30  # more than the libraries' checkers play, whose moves are unmasked on purpose


class ForfeitWatch:
    """Looks at an environment's first episodes only, so that later steps pay nothing for it."""

    def __init__(self) -> None:
        self._episodes = 0
        self._forfeits = 0

    def has_seen_enough(self, signals: np.ndarray) -> bool:
        """Count a step's endings. Once there are enough, warn if most were forfeits."""
        self._episodes += int(np.count_nonzero(signals[TERMINATED] | signals[TRUNCATION]))
        self._forfeits += int(np.count_nonzero(signals[FORFEIT]))
        if self._episodes < _EPISODES:
            return False
        if 2 * self._forfeits > self._episodes:
            warnings.warn(
                "most episodes so far were lost by an illegal move. Choose among the legal moves, with the mask "
                'info["action_mask"] or an algorithm that takes masks, such as sb3-contrib\'s MaskablePPO. Or pass '
                'illegal_move="random" to the environment, which then plays a legal move in place of an illegal one',
                stacklevel=1,  # from one place, so that Python shows it once however many environments there are
            )
        return True
