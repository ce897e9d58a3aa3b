"""The features of many positions' moves, with a row for each move. An observation would be mostly zeros."""

import numpy as np

from chain_reaction_env import Positions
from chain_reaction_env.kernels.cells import count, read
from chain_reaction_env.kernels.compiler import kernel
from chain_reaction_env.kernels.features import write_rows
from chain_reaction_env.kernels.game import load, pack


def rows_of(positions: Positions, moves: np.ndarray, features: int) -> np.ndarray:
    """(moves, features), in the order of `moves.nonzero()`. `moves` is (positions, cells), and flags legal ones."""
    words = positions.bitboards["mine"].shape[1]
    sets = pack(moves, words).view([("cells", "<u8", (words,))])[:, 0]
    rows = np.zeros((np.count_nonzero(moves), features), np.float32)
    _write_rows(positions.rules.grid, positions.bitboards, sets, rows)
    return rows


@kernel
def _write_rows(grids: np.ndarray, bitboards: np.ndarray, sets: np.ndarray, rows: np.ndarray) -> None:
    row = 0
    for i in range(len(bitboards)):
        moves = read(sets[i].cells)
        write_rows(grids[0], load(bitboards[i]), moves, rows, row)
        row += count(moves)
