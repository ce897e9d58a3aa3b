"""Products of small matrices. They are computed `WIDTH` floats at a time, with the vector type in `lanes.py`.

The result's number of rows must be a multiple of `TILE`, and its number of columns must be a multiple of `WIDTH`.
"""

import numpy as np

from chain_reaction_env.kernels.compiler import inlined, routine

from .lanes import WIDTH, Lanes, constant, get, put, spread

TILE = 5  # how many rows of the result are computed together, in the processor's registers


def round_up(number: int, multiple: int) -> int:
    return -(-number // multiple) * multiple  # negating twice makes the division round up


@inlined
def _initial_sum(out: np.ndarray, at: int, keep: bool) -> Lanes:
    """The starting value of a sum: the numbers already in `out` if `keep` is true, and otherwise zeros."""
    return get(out, at) if keep else constant(0)


@routine
def add_product(left: np.ndarray, right: np.ndarray, out: np.ndarray, keep: bool) -> None:
    """Compute `left @ right`. Add it to `out` if `keep` is true, and otherwise overwrite `out` with it."""
    inner = left.shape[1]
    cols = out.shape[1]
    for row in range(0, len(left), TILE):
        for col in range(0, cols, WIDTH):
            # `a` to `e` are the running sums for TILE rows of `out`, each WIDTH columns wide. `out_at` and `left_at`
            # are flat indices. `get` loads WIDTH consecutive numbers, and `spread` repeats one number WIDTH times.
            out_at = row * cols + col
            a = _initial_sum(out, out_at, keep)
            b = _initial_sum(out, out_at + cols, keep)
            c = _initial_sum(out, out_at + 2 * cols, keep)
            d = _initial_sum(out, out_at + 3 * cols, keep)
            e = _initial_sum(out, out_at + 4 * cols, keep)
            for k in range(inner):
                right_row = get(right, k * cols + col)
                left_at = row * inner + k
                a = a + spread(left, left_at) * right_row
                b = b + spread(left, left_at + inner) * right_row
                c = c + spread(left, left_at + 2 * inner) * right_row
                d = d + spread(left, left_at + 3 * inner) * right_row
                e = e + spread(left, left_at + 4 * inner) * right_row
            put(out, out_at, a)
            put(out, out_at + cols, b)
            put(out, out_at + 2 * cols, c)
            put(out, out_at + 3 * cols, d)
            put(out, out_at + 4 * cols, e)
