"""The turn order and the rewards of a game, worked out only from when each player went out.

A seat is a player's number, and a ply is one player's move. A player goes out on losing their last orb.
`kernels/turns.py` follows the same rules during play.
"""

import math
from collections.abc import Sequence

# When each seat went out. [None, 9, None] means that seat 1 went out on the 9th ply, and the others are still in.
OutAt = Sequence[int | None]


def movers(out_at: OutAt, plies: int) -> list[int]:
    """Return the seat that moved at each of the game's first `plies` plies."""
    out_after = [math.inf if out is None else out for out in out_at]
    order = []
    seat = 0
    for plies_played in range(plies):
        while out_after[seat] <= plies_played:  # skip the seats that are already out
            seat = (seat + 1) % len(out_at)
        order.append(seat)
        seat = (seat + 1) % len(out_at)
    return order


def returns(out_at: OutAt) -> list[float]:
    """Return each seat's total reward.

    A seat gains a point for each player that it outlasted, and loses a point for each player that outlasted it. The
    total is divided by the number of other players.
    """
    lifetimes = [float("inf") if out is None else out for out in out_at]
    rewards = []
    for own in lifetimes:
        gained = sum(own > other for other in lifetimes)
        lost = sum(own < other for other in lifetimes)
        rewards.append((gained - lost) / (len(lifetimes) - 1))
    return rewards


def updated(out_at: OutAt, alive: Sequence[int], plies: int) -> list[int | None]:
    """Return a copy of `out_at` that also records the seats that have just gone out.

    `alive` lists the seats that are still in the game, and `plies` is the number of plies played so far.
    """
    return [plies if out is None and seat not in alive else out for seat, out in enumerate(out_at)]
