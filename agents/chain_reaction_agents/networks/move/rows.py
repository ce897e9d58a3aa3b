"""The features of many positions' moves, with a row for each move. An observation would be mostly zeros."""

import numpy as np

from chain_reaction_env import Positions
from chain_reaction_env.game.feature_writer import feature_writer


def rows_of(positions: Positions, moves: np.ndarray, features: int) -> np.ndarray:
    """(moves, features), in the order of `moves.nonzero()`. `moves` is (positions, cells), and flags legal ones."""
    rows = np.zeros((np.count_nonzero(moves), features), np.float32)
    feature_writer(positions.rules, features, "rows").write(positions.bitboards, rows, moves=moves)
    return rows
