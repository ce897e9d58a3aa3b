"""The kernels through which Python calls the rules, on arrays of stored positions.

A kernel is a compiled function. `bitboards` holds the positions in packed form, and `grids` holds one element with the
fixed facts of the board (see `game.py` for both). Kernels allocate no arrays, so they write their results to `out`.
"""

import numpy as np

from . import game
from .cells import first_cell, read, rest, singleton_like
from .chance import pick, scramble
from .compiler import kernel
from .game import exploding, legal, place, unsettled, wave
from .turns import accepts, load, over, play_cell, store

REFUSED, PLAYED, WON = range(3)


@kernel
def play_one(grids: np.ndarray, bitboards: np.ndarray, cell: int, out: np.ndarray) -> int:
    """Play `cell` in `bitboards[0]`, and store the new position in `out[0]`. Return REFUSED, PLAYED or WON."""
    p = load(bitboards[0])
    if not accepts(grids[0], p, cell):
        return REFUSED
    p = play_cell(grids[0], p, cell)
    store(out[0], p)
    return WON if over(p) else PLAYED


@kernel
def play_all(grids: np.ndarray, bitboards: np.ndarray, cells: np.ndarray, out: np.ndarray) -> int:
    """Play one move in each position. Return the index of the first illegal move, or -1 if all are legal."""
    for i in range(len(bitboards)):
        p = load(bitboards[i])
        if not accepts(grids[0], p, cells[i]):
            return i
        store(out[i], play_cell(grids[0], p, cells[i]))
    return -1


@kernel
def over_flags(bitboards: np.ndarray, out: np.ndarray) -> None:
    """Write to `out`, for each position, whether its game is over."""
    for i in range(len(bitboards)):
        out[i] = over(load(bitboards[i]))


@kernel
def random_moves(grids: np.ndarray, bitboards: np.ndarray, noise: np.ndarray, out: np.ndarray) -> None:
    """Write a random legal move for each position to `out`. `noise` holds 64 random bits for each position."""
    for i in range(len(bitboards)):
        out[i] = pick(noise[i], legal(grids[0], load(bitboards[i])))


@kernel
def best_moves(grids: np.ndarray, bitboards: np.ndarray, scores: np.ndarray, out: np.ndarray) -> bool:
    """Write each position's highest-scoring legal move to `out`. A tie goes to the lowest-numbered cell.

    `scores` has the shape (positions, cells). In a finished game, every cell counts as legal.

    Return False if a position's highest score is not finite, or if a legal move's score is NaN.
    """
    for i in range(len(bitboards)):
        p = load(bitboards[i])
        highest = -np.inf
        moves = read(grids[0].all) if over(p) else legal(grids[0], p)
        while moves:
            cell = first_cell(moves)
            moves = rest(moves)  # the set without `cell`
            out[i] = cell if scores[i, cell] > highest else out[i]  # the best cell so far
            highest = np.maximum(highest, scores[i, cell])  # np.maximum propagates a NaN
        if not np.isfinite(highest):
            return False
    return True


@kernel
def scramble_all(noise: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(noise)):
        out[i] = scramble(noise[i])


@kernel
def place_orb(grids: np.ndarray, bitboards: np.ndarray, cell: int) -> None:
    """Add a legal move's orb to `bitboards[0]`, but explode nothing. Animations then call `next_wave` repeatedly."""
    # The other kernels use `turns.load` and `turns.store`, which handle any number of players. The versions in `game`
    # know only the mover and everyone else. That is enough here, because no other player's cell changes.
    p = game.load(bitboards[0])
    move = singleton_like(p.mine, cell)  # the set {cell}. `p.mine` only supplies the type of the set
    game.store(bitboards[0], place(grids[0], p, move))


@kernel
def next_wave(grids: np.ndarray, bitboards: np.ndarray) -> bool:
    """Explode one wave in `bitboards[0]`. Return False, and change nothing, if the explosions are already over."""
    p = game.load(bitboards[0])
    full = exploding(grids[0], p)
    if not unsettled(p, full):
        return False
    game.store(bitboards[0], wave(grids[0], p, full))
    return True


@kernel
def rearrange(sources: np.ndarray, chosen: np.ndarray, sets: np.ndarray, out: np.ndarray) -> None:
    """Permute the cells of each set in `sets`, and add the permuted cells to the same row of `out`.

    A set has one bit for each cell, in 64-bit words, so `sets` and `out` have the shape (n, words). `sources` holds the
    permutations, and `chosen[i]` says which one applies to `sets[i]`. Cell c is added to `out[i]` if `sets[i]` holds
    the cell `sources[chosen[i], c]`.
    """
    for i in range(len(sets)):
        for cell, source in enumerate(sources[chosen[i]]):
            # Cell c is bit `c & 63` of word `c >> 6`.
            held = (sets[i, source >> 6] >> np.uint64(source & 63)) & np.uint64(1)
            out[i, cell >> 6] |= held << np.uint64(cell & 63)
