"""The n-tuple lookups of a value network: a sum of weights, one looked up for each small group of cells.

Each cell has one of 8 codes: empty; 1 to 3 orbs of the mover; 1 to 3 orbs of the opponent; or a loaded cell of the
opponent that the mover can set off. The codes of a group's cells are the digits of an index into the group's lookup
table.
"""

from typing import NamedTuple

import numpy as np

from chain_reaction_env.kernels.cells import count, first_cell, has, read, rest, write
from chain_reaction_env.kernels.compiler import inlined, routine
from chain_reaction_env.kernels.game import Bitboard, Grid, neighbours

from .threats import chains

CODES = 8
TALLY_STEPS = 26
TALLIES = TALLY_STEPS**3  # the size of the first table, whose index is three counts of cells on the whole board


class Tuples(NamedTuple):
    """The lookup tables. `entries` and `shown` are one thread's scratch space, and describe its last position."""

    weights: np.ndarray  # float32: all the lookup tables, end to end
    links: np.ndarray  # uint32 (cells, most groups per cell, 2): a group that has the cell, and its place value there
    entries: np.ndarray  # uint32 (groups + 1,): each group's index into `weights`, and then the tallies' index
    shown: np.ndarray  # one row: the three bits of the cells' codes, each as a set of cells


def shown_dtype(words: int) -> np.dtype:
    return np.dtype([(digit, "<u8", (words,)) for digit in ("low", "middle", "high")], align=True)


@inlined
def _tally(grid: Grid, cells: int) -> int:
    """Scale a count of cells so that it is below `TALLY_STEPS`. On a small board it is unchanged."""
    return cells if grid.cells < TALLY_STEPS else cells * (TALLY_STEPS - 1) // grid.cells


@routine
def look_up(grid: Grid, tuples: Tuples, p: Bitboard) -> np.float32:
    """The sum of the weights that `p` selects.

    The indices are updated only for the cells that differ from the previous position.
    """
    weights = tuples.weights
    links = tuples.links
    entries = tuples.entries
    shown = tuples.shown[0]
    reached = chains(grid, p)
    doomed = reached & p.theirs  # these get code 4, which is free: it would mean an opponent's cell with no orbs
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
            if links[cell, link, 1] == 0:  # the cell is in no further groups
                break
            entries[links[cell, link, 0]] += change * links[cell, link, 1]
        changed = rest(changed)
    write(shown.low, low)
    write(shown.middle, middle)
    write(shown.high, high)

    threatened = count(neighbours(grid, reached) & p.theirs)
    sides = _tally(grid, count(p.mine)) * TALLY_STEPS + _tally(grid, count(p.theirs))
    entries[-1] = sides * TALLY_STEPS + _tally(grid, threatened)
    even = np.float32(0)  # with two sums, an addition need not wait for the previous one
    odd = np.float32(0)
    for group in range(1, len(entries), 2):
        even += weights[entries[group - 1]]
        odd += weights[entries[group]]
    return even + odd + (weights[entries[-1]] if len(entries) % 2 else np.float32(0))


@inlined
def nudge(tuples: Tuples, change: float) -> None:
    """Add `change` to the sum of the last position evaluated, sharing it evenly among that position's weights."""
    each = np.float32(change / len(tuples.entries))
    for entry in tuples.entries:
        tuples.weights[entry] += each
