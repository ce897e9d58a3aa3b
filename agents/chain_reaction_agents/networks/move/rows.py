"""The features of many positions' moves, with a row for each move. An observation would be mostly zeros."""

import numpy as np

from chain_reaction_env import Positions
from chain_reaction_env.kernels.cells import only
from chain_reaction_env.kernels.compiler import integer, kernel
from chain_reaction_env.kernels.features import moves_of, write_move
from chain_reaction_env.kernels.game import load


def rows_of(positions: Positions, games: np.ndarray, cells: np.ndarray, features: int) -> np.ndarray:
    """(moves, features): those of the move `cells[i]` in the position `games[i]`. Zeros if it has none."""
    rows = np.zeros((len(games), features), np.float32)
    _write_rows(positions.rules.grid, positions.bitboards[games], cells.astype(np.int64), rows)
    return rows


@kernel
def _write_rows(grids: np.ndarray, bitboards: np.ndarray, cells: np.ndarray, rows: np.ndarray) -> None:
    grid, features = grids[0], rows.shape[1]
    for row in range(len(rows)):
        p = load(bitboards[row])
        move = only(p.mine, cells[row]) & moves_of(grid, p)
        if move:
            write_move(grid, p, move, features, rows, row * features, integer(1))
