"""The hidden layer of a value network.

The network first looks up a weight for each small group of cells, and adds these weights up (see `value_lookups.py`).
This layer computes a correction to that sum. It sees the sum, some counts of material and threats, and the contents
of some of the groups. The groups come in several shapes, and the layer sees only those of the first shape.

All the layer's weights are in one matrix, with a column for each hidden unit. The layer computes:

    units = weights[OF_SUM] * lookups_sum + the sum of the chosen rows
    correction = weights[OUTPUT] @ relu(units)

Each count and each group chooses one row:

- Each count has LEVELS rows, and its value decides which of them is chosen. That row is the count's "level". The
  counts' rows start at row FIRST_COUNT.
- Each group chooses a row by the contents of its cells. The groups' rows start at row GROUPS, and there is one for each
  entry of the first shape's lookup tables.
"""

from typing import NamedTuple

import numpy as np

from chain_reaction_env.kernels.cells import count, word_count
from chain_reaction_env.kernels.chains import first_best_chain
from chain_reaction_env.kernels.compiler import pasted, routine
from chain_reaction_env.kernels.game import Bitboard, Grid, loaded, orbs

from .lanes import WIDTH, constant, get, positive_part, put, total
from .value_lookups import TALLIES, Tuples

OUTPUT, OF_SUM, FIRST_COUNT = range(3)  # these and GROUPS are row numbers in the matrix of weights
COUNTS = 16  # how many counts `_hidden_counts` returns
LEVELS = 128  # the rows for each count. A count that is too high for them uses the last row
GROUPS = FIRST_COUNT + COUNTS * LEVELS
_COARSE = 7  # on boards of more than 64 cells, a count's level is count // _COARSE
_OUTER_RATE = 0.05  # scales the learning rate of OUTPUT and OF_SUM, the two rows that every position changes


class Hidden(NamedTuple):
    """The hidden layer. `rows` and `units` are one thread's scratch space, for the last position evaluated."""

    weights: np.ndarray  # float32 (rows, units). An agent from a file of format version 1 has no units
    rows: np.ndarray  # int64 (COUNTS + groups of the first shape,): the chosen rows of `weights`
    units: np.ndarray  # float32 (units,): the units' values before the ReLU


def per_level(words: int) -> int:
    """How many values of a count share one level, on a board whose cells fit in `words` 64-bit words."""
    return 1 if words == 1 else _COARSE


@pasted
def _hidden_counts(grid: Grid, p: Bitboard) -> tuple[int, ...]:
    """The counts that the hidden layer sees.

    They describe the material, the mover's biggest threat, the opponent's best answer to that threat, and the
    opponent's biggest threat if the mover waits. A threat is a chain of explosions that a player could set off, and
    its size is the number of orbs that it would take.
    """
    loaded_cells = loaded(grid, p)  # the cells that one more orb would explode
    # The last three arguments of `first_best_chain` are the loaded cells, the attacker's cells and the victim's cells.
    attack = first_best_chain(grid, p, loaded_cells, p.mine, p.theirs)
    spared = p.theirs & ~attack.hit  # the opponent's cells that the attack does not reach
    unspent = loaded_cells & ~attack.exploding  # the loaded cells that the attack does not set off
    answer = first_best_chain(grid, p, unspent, spared, p.mine | attack.hit)
    danger = first_best_chain(grid, p, loaded_cells, p.theirs, p.mine)
    my_orbs = orbs(p, p.mine)
    their_orbs = orbs(p, p.theirs)
    return (
        my_orbs,
        their_orbs,
        my_orbs + their_orbs,
        count(p.mine),
        count(p.theirs),
        count(loaded_cells),
        attack.orbs,
        attack.second,  # the orbs that the mover's next best chain would take
        count(attack.exploding),
        count(unspent & p.mine),
        orbs(p, spared),
        count(spared),
        count(loaded_cells & spared),
        answer.orbs,
        danger.orbs,
        count(p.mine & ~danger.hit),
    )


@pasted
def correction(grid: Grid, hidden: Hidden, tuples: Tuples, p: Bitboard, lookups_sum: np.float32) -> np.float32:
    """The amount that the layer adds to `lookups_sum`. `tuples` must have just looked up the same position."""
    weights = hidden.weights
    rows = hidden.rows
    unit_count = len(hidden.units)
    values_per_level = 1 if word_count(p.mine) == 1 else _COARSE  # as in `per_level`
    for which, number in enumerate(_hidden_counts(grid, p)):
        rows[which] = FIRST_COUNT + which * LEVELS + min(number // values_per_level, LEVELS - 1)
    for group in range(len(rows) - COUNTS):
        # `tuples.entries[group]` is the group's index into the lookups' weights. The first TALLIES of those weights
        # belong to no group, so they have no rows here.
        rows[COUNTS + group] = GROUPS + (tuples.entries[group] - TALLIES)
    # The units are computed WIDTH at a time, as vectors (see `lanes.py`). `get` indexes the matrix as a flat array.
    output = constant(0)
    for col in range(0, unit_count, WIDTH):
        units = constant(lookups_sum) * get(weights, OF_SUM * unit_count + col)
        for row in rows:
            units = units + get(weights, row * unit_count + col)
        put(hidden.units, col, units)
        output = output + positive_part(units) * get(weights, OUTPUT * unit_count + col)
    return total(output)


@routine
def descend(hidden: Hidden, lookups_sum: np.float32, step: float) -> float:
    """Add `step` times the gradient of the last correction to the weights.

    Return the derivative of that correction with respect to `lookups_sum`.
    """
    weights = hidden.weights
    units = hidden.units
    slope = 0.0
    for unit in range(len(units)):
        # This is the derivative of the correction with respect to the unit's value before the ReLU.
        gradient = weights[OUTPUT, unit] if units[unit] > 0 else 0
        slope += gradient * weights[OF_SUM, unit]
        weights[OUTPUT, unit] += _OUTER_RATE * step * max(units[unit], 0)
        weights[OF_SUM, unit] += _OUTER_RATE * step * gradient * lookups_sum
        units[unit] = step * gradient  # from here on, `units` holds the amounts to add to each chosen row
    for row in hidden.rows:
        for col in range(0, len(units), WIDTH):
            put(weights, row * len(units) + col, get(weights, row * len(units) + col) + get(units, col))
    return slope
