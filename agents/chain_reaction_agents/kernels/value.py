"""A value network: n-tuple lookups, and a small hidden layer that corrects their sum.

The lookups give one weight for the contents of each small group of cells: see `value_lookups.py`. The hidden layer is
in `value_hidden.py`. Throughout, `p` is a position from the side of the player to move, who is called the mover.
"""

from typing import NamedTuple

import numpy as np

from chain_reaction_env.kernels.compiler import inlined, pasted, routine
from chain_reaction_env.kernels.game import Bitboard, Grid

from .value_hidden import Hidden, correction, descend
from .value_lookups import Tuples, look_up, nudge


class ValueNetwork(NamedTuple):
    tuples: Tuples
    hidden: Hidden


@routine
def _forward(grid: Grid, network: ValueNetwork, p: Bitboard) -> tuple[np.float32, np.float32]:
    """Return the lookups' sum and the network's output. A hidden layer, if present, adds a correction to the sum."""
    lookups_sum = look_up(grid, network.tuples, p)
    if len(network.hidden.units) == 0:
        return lookups_sum, lookups_sum
    return lookups_sum, lookups_sum + correction(grid, network.hidden, network.tuples, p, lookups_sum)


@pasted
def logit(grid: Grid, network: ValueNetwork, p: Bitboard) -> np.float32:
    """The log-odds that the mover wins."""
    _, output = _forward(grid, network, p)
    return output


@inlined
def probability(log_odds: float) -> float:
    """Convert log-odds to a probability. They are first clipped to the range from -30 to 30."""
    return 1 / (1 + np.exp(-min(max(log_odds, -30.0), 30.0)))


@pasted
def _adjust(network: ValueNetwork, lookups_sum: np.float32, error: float, rate: float, hidden_rate: float) -> float:
    """Update the hidden layer and the lookups for the last position evaluated.

    `error` is returned unchanged, for `learn` and `regress` to pass on.
    """
    slope = descend(network.hidden, lookups_sum, hidden_rate * error)
    # The lookups' sum reaches the output both directly, with a slope of 1, and through the hidden layer, with `slope`.
    nudge(network.tuples, rate * error * (1 + slope))
    return error


@pasted
def learn(grid: Grid, network: ValueNetwork, p: Bitboard, target: float, rate: float, hidden_rate: float) -> float:
    """Take one gradient step on the cross-entropy, towards the win probability `target`.

    Return the error, which is `target` minus the prediction. `rate` is the learning rate of the lookups, and
    `hidden_rate` is the learning rate of the hidden layer.
    """
    lookups_sum, output = _forward(grid, network, p)
    error = target - probability(np.float64(output))
    return _adjust(network, lookups_sum, error, rate, hidden_rate)


@routine
def regress(grid: Grid, network: ValueNetwork, p: Bitboard, target: float, rate: float, hidden_rate: float) -> float:
    """Like `learn`, but the network's output predicts `target` itself, and is not read as log-odds.

    The error is clipped to [-0.5, 0.5].
    """
    lookups_sum, output = _forward(grid, network, p)
    error = min(max(target - float(output), -0.5), 0.5)
    return _adjust(network, lookups_sum, error, rate, hidden_rate)
