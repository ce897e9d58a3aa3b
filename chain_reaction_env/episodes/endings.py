"""The arrays of Gymnasium's `final_obs` and `final_info`.

Making and freeing them is much of what a same-step autoreset costs, so they are used again once nobody else
holds them.
"""

from sys import getrefcount
from typing import Any

import numpy as np

from ..kernels.episodes import Info

_NONE = np.array([None])


class Ending:
    """For one step, with `room` for so many games that end."""

    def __init__(self, observations: np.ndarray, cells: int, room: int) -> None:
        count = len(observations)
        self.final_obs = np.empty(count, object)  # None, but for a view of `rows` in the place of each such game
        self.rows = np.empty((room, *observations.shape[1:]), observations.dtype)
        self.info: Info = (
            np.empty((count, cells), np.int8),
            np.empty(count, np.int64),
            np.empty(count, bool),
            np.empty(count, np.int64),
        )
        self._games, self._views = np.empty(0, np.int64), np.fromiter(self.rows, object, room)
        # A view of any of these refers to it, or to `rows`.
        self._arrays = [self.final_obs, self.rows, *self.info, *self._views]
        self._unheld, self._blank = sum(map(getrefcount, self._arrays)), self.final_obs.tobytes()
        self._final_obs_unheld = getrefcount(self.final_obs)

    def show(self, games: np.ndarray) -> None:
        self.final_obs.put(games, self._views)
        self._games = games

    def take_back(self) -> bool:
        """Whether it is as new: nobody else holds any part of it, or has put objects of their own into it."""
        if getrefcount(self.final_obs) != self._final_obs_unheld:
            return False
        try:
            self.final_obs.put(self._games, _NONE)
        except ValueError:  # it was made read-only
            return False
        return sum(map(getrefcount, self._arrays)) == self._unheld and self.final_obs.tobytes() == self._blank


class Endings:
    def __init__(self, cells: int) -> None:
        self._cells = cells
        self._last: Ending | None = None  # a caller usually still holds this one
        self._spare: Ending | None = None

    def of(self, games: np.ndarray, observations: np.ndarray) -> Ending:
        """One that shows `games`. The caller fills its `rows` and its `info`."""
        ending, count = self._spare, len(games)
        if ending is None or not count <= len(ending.rows) <= 4 * count + 64 or not ending.take_back():
            ending = Ending(observations, self._cells, min(count + count // 2 + 8, len(observations)))
        self._spare, self._last = self._last, ending
        ending.show(games)
        return ending

    def __reduce__(self) -> tuple[Any, ...]:
        return Endings, (self._cells,)
