"""Products of small matrices, computed with the vectors of `WIDTH` floats from `lanes.py`.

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
    outer = out.shape[1]
    for row in range(0, len(left), TILE):
        for col in range(0, outer, WIDTH):
            # `a` to `e` are the running sums for TILE rows of `out`, each WIDTH columns wide. `to` and `at` are flat
            # indices, into `out` and into `left`.
            to = row * outer + col
            a = _initial_sum(out, to, keep)
            b = _initial_sum(out, to + outer, keep)
            c = _initial_sum(out, to + 2 * outer, keep)
            d = _initial_sum(out, to + 3 * outer, keep)
            e = _initial_sum(out, to + 4 * outer, keep)
            for k in range(inner):
                column = get(right, k * outer + col)
                at = row * inner + k
                a = a + spread(left, at) * column
                b = b + spread(left, at + inner) * column
                c = c + spread(left, at + 2 * inner) * column
                d = d + spread(left, at + 3 * inner) * column
                e = e + spread(left, at + 4 * inner) * column
            put(out, to, a)
            put(out, to + outer, b)
            put(out, to + 2 * outer, c)
            put(out, to + 3 * outer, d)
            put(out, to + 4 * outer, e)
