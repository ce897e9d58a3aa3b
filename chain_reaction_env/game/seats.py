"""The turn order and the rewards of a game, worked out only from when each player went out.

`kernels/turns.py` follows the same rules during play.
"""

import math
from collections.abc import Sequence

OutAt = Sequence[int | None]  # for each seat, the number of plies after which it was out, or None if it is still in


def movers(out_at: OutAt, plies: int) -> list[int]:
    """Return the seat that made each of the first `plies` plies."""
    last_plies = [math.inf if out is None else out for out in out_at]
    order = []
    seat = 0
    for ply in range(plies):
        while last_plies[seat] <= ply:
            seat = (seat + 1) % len(out_at)
        order.append(seat)
        seat = (seat + 1) % len(out_at)
    return order


def returns(out_at: OutAt) -> list[float]:
    """Return each seat's total reward.

    A seat gains a point for each player that it outlasted, and loses a point for each player that outlasted it. The
    total is divided by the number of other players.
    """
    lives = [float("inf") if left is None else left for left in out_at]
    return [sum((own > other) - (own < other) for other in lives) / (len(lives) - 1) for own in lives]


def updated(out_at: OutAt, alive: Sequence[int], plies: int) -> list[int | None]:
    """Return a copy of `out_at` in which any seat that is newly missing from `alive` went out after `plies` plies."""
    return [plies if left is None and seat not in alive else left for seat, left in enumerate(out_at)]
