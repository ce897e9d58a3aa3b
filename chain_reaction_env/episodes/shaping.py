"""Potential-based reward shaping (Ng, Harada and Russell, 1999), which does not change the optimal policy."""

import numpy as np

from ..kernels import episodes as kernels
from ..plumbing.checks import one_of, within
from .runner import GameRunner

GAMMA = 0.99  # the default discount factor of Stable-Baselines3 and of most other libraries


class Shaping:
    """Computes the extra reward that a step earns by changing the position's potential.

    The potential is `scale * lead / rules.cells`, where `lead` is the learner's lead in orbs or in cells owned.
    """

    def __init__(self, by: str, scale: float, discount: float) -> None:
        measure = one_of("shaping", by, ("orbs", "cells"), alternative="None")
        self.by_cells = measure == "cells"
        self.scale = within("shaping_scale", scale, 0, 1e6)
        self.discount = within("shaping_discount", discount, 0, 1)
        # The learner's seat and potential in each game before the last step. `before_step` fills them in.
        self._seats = np.zeros(0, np.int8)
        self._before = np.zeros(0)

    def before_step(self, runner: GameRunner) -> None:
        """Record the learner's seat and potential in each game, which `bonus` needs after the step."""
        self._seats = runner.games["seat"].copy()
        self._before = self._potentials(runner)

    def bonus(self, runner: GameRunner, terminated: np.ndarray) -> np.ndarray:
        """Return each game's extra reward for the last step, as a float64 array of shape (games,).

        A terminated game has the potential 0. A truncated game keeps its potential, because a learner still uses the
        estimated value of that game's last position.
        """
        after = np.where(terminated, 0, self._potentials(runner))
        # A step that only restarts an episode (an autoreset) earns no bonus.
        return np.where(runner.games["steps"] > 0, self.discount * after - self._before, 0)

    def _potentials(self, runner: GameRunner) -> np.ndarray:
        leads = np.empty(len(self._seats))
        kernels.leads(runner.rules.grid, runner.bitboards, runner.games, self._seats, self.by_cells, leads)
        return leads * (self.scale / runner.rules.cells)


def shaping_for(by: str | None, scale: float, discount: float) -> Shaping | None:
    """Return the `Shaping` that an environment's three shaping arguments describe, or None if `by` is None."""
    if by is not None:
        return Shaping(by, scale, discount)
    if scale != 1 or discount != GAMMA:
        raise ValueError("shaping_scale and shaping_discount need shaping='orbs' or shaping='cells'")
    return None
