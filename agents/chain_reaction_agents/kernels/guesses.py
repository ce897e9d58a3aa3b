"""The solver's table of estimates of how hard positions are to solve.

An entry is called a guess. It holds a position's hash (its key), the work spent on searching the position, and two
estimates of the work that is left (see `Numbers`). When there is no room, the entries that took the least work are
dropped.

The table only steers the search. Threads share it without locks, and it identifies positions by a hash, so an entry
may be wrong. A wrong entry only costs time. It cannot give a false proof, because every proof is checked against the
exact table in `wins.py` or by minimax. If the search seems to have failed, `SearchPlan` in `solving/schedule.py` clears
the guesses and tries again, in case a wrong entry was the cause.
"""

from typing import NamedTuple

import numpy as np

from chain_reaction_env.kernels.compiler import inlined, integer, kernel

BUCKET = 4  # a key may lie in any of this many consecutive slots, which are its bucket
GUESS = np.dtype([("key", "<u8"), ("succeed", "<f4"), ("fail", "<f4"), ("work", "<f4")], align=True)


class Numbers(NamedTuple):
    """A position's proof and disproof numbers, from the mover's side.

    One player, the attacker, has the goal of forcing a win. The other player's goal is to prevent that. `succeed`
    estimates the work needed to show that the mover reaches their goal, and `fail` estimates the work needed to show
    that they do not. Each becomes 0 once that outcome has been shown.
    """

    succeed: float
    fail: float


@inlined
def _bucket(guesses: np.ndarray, key: np.uint64) -> int:
    """The first slot of the key's bucket."""
    # bucket number = (the key's top 32 bits * the number of buckets) >> 32. This avoids a slow `key % buckets`.
    scaled = (key >> np.uint64(32)) * np.uint64(len(guesses) // BUCKET)
    return BUCKET * integer(scaled >> np.uint64(32))


@inlined
def find(guesses: np.ndarray, key: np.uint64) -> int:
    """The key's slot, or -1 if the key is not in the table."""
    first = _bucket(guesses, key)
    for slot in range(first, first + BUCKET):
        if guesses[slot].key == key:
            return slot
    return -1


@inlined
def remember(guesses: np.ndarray, key: np.uint64, numbers: Numbers, work: float) -> None:
    """Store a position's numbers, and add `work` to the work already recorded for it.

    If the key is new, it replaces whichever entry in its bucket took the least work.
    """
    slot = find(guesses, key)
    if slot >= 0:
        work += guesses[slot].work
    else:
        first = _bucket(guesses, key)
        slot = first
        for other in range(first + 1, first + BUCKET):
            slot = other if guesses[other].work < guesses[slot].work else slot
    guess = guesses[slot]
    guess.succeed = numbers.succeed
    guess.fail = numbers.fail
    guess.work = work
    guess.key = key


@kernel
def remember_all(guesses: np.ndarray, others: np.ndarray) -> None:
    """Copy every used entry of the table `others` into `guesses`."""
    for guess in others:
        if guess.key:  # an unused entry has the key 0
            remember(guesses, guess.key, Numbers(float(guess.succeed), float(guess.fail)), float(guess.work))
