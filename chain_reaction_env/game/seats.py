"""Turn order and rewards for a game known only by when its players went out. `kernels/turns.py` plays by them."""

import math
from collections.abc import Sequence

OutAt = Sequence[int | None]  # by seat, the number of plies after which it was out


def movers(out_at: OutAt, plies: int) -> list[int]:
    """Who made each ply."""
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
    """Each seat's total reward: a point for each player that it outlasted, less one for each that outlasted it."""
    lives = [float("inf") if left is None else left for left in out_at]
    return [sum((own > other) - (own < other) for other in lives) / (len(lives) - 1) for own in lives]


def updated(out_at: OutAt, alive: Sequence[int], plies: int) -> list[int | None]:
    """`out_at`, once only the seats `alive` are left after so many plies."""
    return [plies if left is None and seat not in alive else left for seat, left in enumerate(out_at)]
