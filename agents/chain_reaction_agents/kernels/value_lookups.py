"""The n-tuple lookups of a value network: a sum of weights, one looked up for each small group of cells.

Each cell has one of 8 codes. A cell is "loaded" if one more orb would explode it.

    0        empty
    1 to 3   that many orbs of the mover
    4        a loaded cell of the opponent that the mover can set off
    5 to 7   any other cell of the opponent, with 1 to 3 orbs

The codes of a group's cells are the digits, in base 8, of an index into the group's lookup table. For example, the
codes 3, 0 and 5 give the index 3 + 0 * 8 + 5 * 64. The factors 1, 8 and 64 are those cells' "place values".

One more weight is chosen by the "tallies", which are three counts over the whole board: the mover's cells, the
opponent's cells, and the opponent's threatened cells (see `threats.py`).
"""

from typing import NamedTuple

import numpy as np

from chain_reaction_env.kernels.cells import count, first_cell, has, read, rest, write
from chain_reaction_env.kernels.compiler import inlined, pasted
from chain_reaction_env.kernels.game import Bitboard, Grid, neighbours

from .threats import chains

CODES = 8
TALLY_STEPS = 26  # each tally is scaled to a number below this
TALLIES = TALLY_STEPS**3  # the size of the tallies' table, which has a weight for each combination of the three


class Tuples(NamedTuple):
    """The lookup tables. `entries` and `shown` are one thread's scratch space, for the last position looked up."""

    weights: np.ndarray  # float32: the tallies' table and then the groups' tables, end to end
    # `links[cell]` has a pair for each group that contains the cell: (the group's number, the cell's place value in
    # the group). It is padded at the end with pairs whose place value is 0.
    links: np.ndarray  # uint32 (cells, most groups per cell, 2)
    entries: np.ndarray  # uint32 (groups + 1,): each group's index into `weights`, and then the tallies' index
    shown: np.ndarray  # one `shown_dtype` record: the cells' codes in the last position that was looked up


def shown_dtype(words: int) -> np.dtype:
    """The dtype that holds every cell's code, as three sets of cells of `words` 64-bit words each.

    The sets hold the codes' binary digits. A cell's code is `low + 2 * middle + 4 * high`, where each name stands for
    1 if the cell is in that set, and for 0 if not.
    """
    return np.dtype([(digit, "<u8", (words,)) for digit in ("low", "middle", "high")], align=True)


@inlined
def _tally(grid: Grid, counted: int) -> int:
    """Scale a count of cells so that it is below `TALLY_STEPS`. On a small board the count is unchanged."""
    return counted if grid.cells < TALLY_STEPS else counted * (TALLY_STEPS - 1) // grid.cells


@pasted
def look_up(grid: Grid, tuples: Tuples, p: Bitboard) -> np.float32:
    """The sum of the weights that the position `p` selects.

    The groups' indices are kept from the previous position, and are updated only for the cells whose code differs.
    """
    weights = tuples.weights
    links = tuples.links
    entries = tuples.entries
    previous = tuples.shown[0]
    reached = chains(grid, p)  # the loaded cells that the mover can set off
    doomed = reached & p.theirs  # the cells that get code 4
    # A code is the cell's orb count (`ones` + 2 * `twos`), plus 4 if the cell is the opponent's. A doomed cell's orbs
    # are left out, which gives code 4. No other cell has that code, since an opponent's cell always has an orb.
    low = p.ones & ~doomed
    middle = p.twos & ~doomed
    high = p.theirs
    was_low = read(previous.low)
    was_middle = read(previous.middle)
    was_high = read(previous.high)
    changed = (low ^ was_low) | (middle ^ was_middle) | (high ^ was_high)
    while changed:
        cell = first_cell(changed)
        code = has(low, cell) + 2 * has(middle, cell) + 4 * has(high, cell)
        # This is the cell's new code minus its old code.
        change = code - has(was_low, cell) - 2 * has(was_middle, cell) - 4 * has(was_high, cell)
        for link in range(links.shape[1]):
            place_value = links[cell, link, 1]
            if place_value == 0:  # the cell is in no further groups
                break
            linked_group = links[cell, link, 0]
            entries[linked_group] += change * place_value
        changed = rest(changed)
    write(previous.low, low)
    write(previous.middle, middle)
    write(previous.high, high)

    threatened = count(neighbours(grid, reached) & p.theirs)
    # The three tallies are the digits of their index, in base TALLY_STEPS.
    first_two_digits = _tally(grid, count(p.mine)) * TALLY_STEPS + _tally(grid, count(p.theirs))
    entries[-1] = first_two_digits * TALLY_STEPS + _tally(grid, threatened)
    even = np.float32(0)  # two running sums are quicker, as an addition need not wait for the previous one
    odd = np.float32(0)
    for group in range(1, len(entries), 2):
        even += weights[entries[group - 1]]
        odd += weights[entries[group]]
    # The loop takes the entries in pairs, so an odd number of entries leaves the last one to add.
    return even + odd + (weights[entries[-1]] if len(entries) % 2 else np.float32(0))


@inlined
def nudge(tuples: Tuples, change: float) -> None:
    """Share `change` evenly among the weights that the last `look_up` summed, so that their sum moves by `change`."""
    share = np.float32(change / len(tuples.entries))
    for entry in tuples.entries:
        tuples.weights[entry] += share
