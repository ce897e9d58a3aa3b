"""The features of many positions' moves, with one row for each move.

This is more compact than a full observation, which has features for every cell and is mostly zeros.
"""

import numpy as np

from chain_reaction_env import Positions
from chain_reaction_env.game.feature_writer import feature_writer


def rows_of(positions: Positions, moves: np.ndarray, feature_count: int) -> np.ndarray:
    """Return an array with one row of features for each wanted move.

    `moves` is a mask of shape (positions, cells) that flags the wanted moves, which must be legal. The rows are in the
    order of `moves.nonzero()`.
    """
    rows = np.zeros((np.count_nonzero(moves), feature_count), np.float32)
    feature_writer(positions.rules, feature_count, "rows").write(positions.bitboards, rows, moves=moves)
    return rows
