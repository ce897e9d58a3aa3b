"""The n-tuple lookups of a value network: a sum of weights, one looked up for each small group of cells.

Each cell shows one of 8 codes: empty; 1 to 3 orbs of the mover; 1 to 3 of the opponent; or a loaded cell of
the opponent that the mover can set off. A group's codes are the digits of an index into its lookup.
"""

from typing import NamedTuple

import numpy as np

from chain_reaction_env.kernels.cells import count, first_cell, has, read, rest, write
from chain_reaction_env.kernels.compiler import inlined, routine
from chain_reaction_env.kernels.game import Bitboard, Grid, neighbours

from .threats import chains

CODES = 8
TALLY_STEPS = 26
TALLIES = TALLY_STEPS**3  # the first lookup is indexed by three counts of cells over the whole board


class Tuples(NamedTuple):
    """`entries` and `shown` are one thread's scratch: they describe the last position evaluated."""

    weights: np.ndarray  # float32, all lookups end to end
    links: np.ndarray  # uint32 (cells, most groups a cell, 2): a group of the cell, and its digit's worth
    entries: np.ndarray  # uint32 (groups + 1,): each group's index into `weights`, the tallies' last
    shown: np.ndarray  # one row: the codes' three binary digits, as sets of cells


def shown_dtype(words: int) -> np.dtype:
    return np.dtype([(digit, "<u8", (words,)) for digit in ("low", "middle", "high")], align=True)


@inlined
def _tally(grid: Grid, cells: int) -> int:
    return cells if grid.cells < TALLY_STEPS else cells * (TALLY_STEPS - 1) // grid.cells


@routine
def look_up(grid: Grid, tuples: Tuples, p: Bitboard) -> np.float32:
    """The sum of the entries of `p`. Only cells that differ from the last position cost time."""
    weights = tuples.weights
    links = tuples.links
    entries = tuples.entries
    shown = tuples.shown[0]
    reached = chains(grid, p)
    doomed = reached & p.theirs  # code 4, which would otherwise mean no orbs of the opponent
    low = p.ones & ~doomed
    middle = p.twos & ~doomed
    high = p.theirs
    was_low = read(shown.low)
    was_middle = read(shown.middle)
    was_high = read(shown.high)
    changed = (low ^ was_low) | (middle ^ was_middle) | (high ^ was_high)
    while changed:
        cell = first_cell(changed)
        code = has(low, cell) + 2 * has(middle, cell) + 4 * has(high, cell)
        change = code - has(was_low, cell) - 2 * has(was_middle, cell) - 4 * has(was_high, cell)
        for link in range(links.shape[1]):
            if links[cell, link, 1] == 0:
                break
            entries[links[cell, link, 0]] += change * links[cell, link, 1]
        changed = rest(changed)
    write(shown.low, low)
    write(shown.middle, middle)
    write(shown.high, high)

    threatened = count(neighbours(grid, reached) & p.theirs)
    sides = _tally(grid, count(p.mine)) * TALLY_STEPS + _tally(grid, count(p.theirs))
    entries[-1] = sides * TALLY_STEPS + _tally(grid, threatened)
    even = np.float32(0)  # two sums, so that each addition need not wait for the last
    odd = np.float32(0)
    for group in range(1, len(entries), 2):
        even += weights[entries[group - 1]]
        odd += weights[entries[group]]
    return even + odd + (weights[entries[-1]] if len(entries) % 2 else np.float32(0))


@inlined
def nudge(tuples: Tuples, change: float) -> None:
    """Move the last position's sum by `change`, shared evenly among its entries."""
    each = np.float32(change / len(tuples.entries))
    for entry in tuples.entries:
        tuples.weights[entry] += each
