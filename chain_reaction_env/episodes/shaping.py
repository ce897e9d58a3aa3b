"""Potential-based reward shaping (Ng, Harada and Russell, 1999), which leaves the best policy as it is."""

import numpy as np

from ..kernels import episodes as kernels
from ..plumbing.checks import one_of, within
from .runner import GameRunner

GAMMA = 0.99  # the default of Stable-Baselines3 and most others


class Shaping:
    """The potential is `scale` times the learner's lead in orbs or cells, over the number of cells."""

    def __init__(self, by: str, scale: float, discount: float) -> None:
        self.by_cells = one_of("shaping, unless it is None,", by, ("orbs", "cells")) == "cells"
        self.scale = within("shaping_scale", scale, 0, 1e6)
        self.discount = within("shaping_discount", discount, 0, 1)

    def before_step(self, runner: GameRunner) -> None:
        self._seats = runner.games["seat"].copy()
        self._before = self._potentials(runner)

    def bonus(self, runner: GameRunner, terminated: np.ndarray) -> np.ndarray:
        """(games,) float64. A truncated game keeps its potential, since a learner bootstraps from it."""
        after = np.where(terminated, 0, self._potentials(runner))
        return np.where(runner.games["steps"] > 0, self.discount * after - self._before, 0)  # not on an autoreset

    def _potentials(self, runner: GameRunner) -> np.ndarray:
        leads = np.empty(len(self._seats))
        kernels.leads(runner.rules.grid, runner.bitboards, runner.games, self._seats, self.by_cells, leads)
        return leads * (self.scale / runner.rules.cells)


def shaping_for(by: str | None, scale: float, discount: float) -> Shaping | None:
    """From an environment's three arguments."""
    if by is not None:
        return Shaping(by, scale, discount)
    if scale != 1 or discount != GAMMA:
        raise ValueError("shaping_scale and shaping_discount need shaping='orbs' or shaping='cells'")
    return None
