"""The solver's proof numbers. When there is no room, those that took least work are dropped.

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
def _bucket(guesses: np.ndarray, key: np.uint64) -> int:
    return BUCKET * integer((key >> np.uint64(32)) * np.uint64(len(guesses) // BUCKET) >> np.uint64(32))


@inlined
def find(guesses: np.ndarray, key: np.uint64) -> int:
    """The key's slot, or -1."""
    first = _bucket(guesses, key)
    for slot in range(first, first + BUCKET):
        if guesses[slot].key == key:
            return slot
    return -1


@inlined
def remember(guesses: np.ndarray, key: np.uint64, numbers: Numbers, work: float) -> None:
    """`work` is added to what the position has had."""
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
    for guess in others:
        if guess.key:
            remember(guesses, guess.key, Numbers(float(guess.succeed), float(guess.fail)), float(guess.work))
