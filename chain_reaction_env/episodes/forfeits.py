"""Warns about a learner that ignores the action mask, and so loses nearly every episode by an illegal move."""

import warnings

import numpy as np

from ..kernels.episodes import FORFEIT, TERMINATED, TRUNCATION

# The number of episodes to watch. The libraries' environment checkers ignore the mask on purpose, but they play fewer
# episodes than this, so they do not cause the warning.
_EPISODES = 30


class ForfeitWatch:
    """Counts the forfeits, which are the episodes lost by an illegal move.

    It watches only an environment's first episodes, so that later steps are not slowed down.
    """

    def __init__(self) -> None:
        self._episodes = 0
        self._forfeits = 0

    def has_seen_enough(self, signals: np.ndarray) -> bool:
        """Count the episodes that ended in this step, and return whether the total has reached `_EPISODES`.

        On reaching that total, give a warning if most of the episodes were forfeits. `signals` is the step's report,
        with a column for each game and a row for each kind of signal, such as `FORFEIT`.
        """
        self._episodes += int(np.count_nonzero(signals[TERMINATED] | signals[TRUNCATION]))
        self._forfeits += int(np.count_nonzero(signals[FORFEIT]))
        if self._episodes < _EPISODES:
            return False
        if 2 * self._forfeits > self._episodes:
            warnings.warn(
                "most episodes so far were lost by an illegal move. Choose among the legal moves, with the mask "
                'info["action_mask"] or an algorithm that takes masks, such as sb3-contrib\'s MaskablePPO. Or pass '
                'illegal_move="random" to the environment, which then plays a legal move in place of an illegal one',
                stacklevel=1,  # a fixed location makes Python warn only once, however many environments there are
            )
        return True
