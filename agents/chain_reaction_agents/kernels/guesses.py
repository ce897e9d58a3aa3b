"""The solver's table of proof numbers. It forgets what was cheapest to find, so it is never full.

It only steers the search. Threads share it without locks and it knows positions by a hash, so an entry may be
wrong, which costs time: `wins.py` keeps it from giving a false proof, and `Schedule` from ending a solve.
"""

from typing import NamedTuple

import numpy as np

from chain_reaction_env.kernels.compiler import inlined, integer, kernel

BUCKET = 4  # a key may lie in any of this many slots
GUESS = np.dtype([("key", "<u8"), ("succeed", "<f4"), ("fail", "<f4"), ("work", "<f4")], align=True)


class Numbers(NamedTuple):
    """The estimated work to show that the mover gets their way, and that they do not. 0 is shown."""

    succeed: float
    fail: float


@inlined
def _bucket(table: np.ndarray, key: np.uint64) -> int:
    return BUCKET * integer((key >> np.uint64(32)) * np.uint64(len(table) // BUCKET) >> np.uint64(32))


@inlined
def find(table: np.ndarray, key: np.uint64) -> int:
    """The key's slot, or -1."""
    first = _bucket(table, key)
    for slot in range(first, first + BUCKET):
        if table[slot].key == key:
            return slot
    return -1


@inlined
def remember(table: np.ndarray, key: np.uint64, numbers: Numbers, work: float) -> None:
    """`work` is added to what the position has had."""
    slot = find(table, key)
    if slot >= 0:
        work += table[slot].work
    else:
        slot = first = _bucket(table, key)
        for other in range(first + 1, first + BUCKET):
            slot = other if table[other].work < table[slot].work else slot
    guess = table[slot]
    guess.succeed, guess.fail, guess.work, guess.key = numbers.succeed, numbers.fail, work, key


@kernel
def remember_all(table: np.ndarray, guesses: np.ndarray) -> None:
    for guess in guesses:
        if guess.key:
            remember(table, guess.key, Numbers(float(guess.succeed), float(guess.fail)), float(guess.work))
