"""The `random` agent."""

import numpy as np

from ..game.positions import Positions
from ..kernels import moves
from .base import CompiledAgent, blank_moves


class RandomAgent(CompiledAgent):
    """An agent that chooses uniformly among the legal moves."""

    name = "random"

    def select_moves(self, positions: Positions, noise: np.ndarray) -> np.ndarray:
        cells = blank_moves(positions, noise)
        moves.random_moves(positions.rules.grid, positions.bitboards, noise, cells)  # fills `cells`
        return cells
