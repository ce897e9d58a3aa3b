"""Random numbers for compiled code: the SplitMix64 generator of Steele, Lea and Flood.

Its whole state is one uint64, so every game carries its own stream and no result depends on batch size,
order or threads.
"""

from typing import Any

import numpy as np

from .cells import Cells, bits, count, word, word_count
from .compiler import inlined, integer

STRIDE = np.uint64(0x9E3779B97F4A7C15)  # added to a stream's state between draws
_BYTES = np.uint64(0x0101010101010101)
_NTH_IN_BYTE = np.argsort(~np.arange(256)[:, None] >> np.arange(8) & 1, kind="stable").astype(np.int8)


@inlined
def scramble(x: np.uint64) -> np.uint64:
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return x ^ (x >> np.uint64(31))


@inlined
def draw(stream: Any) -> np.uint64:
    """The next random bits of a row that has an `rng` field."""
    stream.rng += STRIDE
    return scramble(stream.rng)


@inlined
def below(noise: np.uint64, limit: int) -> int:
    """A uniform integer in range(limit), made from random bits."""
    return integer(((noise >> np.uint64(32)) * np.uint64(limit)) >> np.uint64(32))


@inlined
def _nth_bit(x: np.uint64, n: np.uint64) -> int:
    """Where the set bit with n others below it is. A loop of random length would cost a wrong guess each time.

    This is broadword selection (Vigna, 2008): count the bits of all eight bytes at once, and look up the last.
    """
    counts = x - (x >> np.uint64(1) & np.uint64(0x55) * _BYTES)
    counts = (counts & np.uint64(0x33) * _BYTES) + (counts >> np.uint64(2) & np.uint64(0x33) * _BYTES)
    so_far = ((counts + (counts >> np.uint64(4))) & np.uint64(0x0F) * _BYTES) * _BYTES  # up to and including each
    passed = ((n * _BYTES | np.uint64(0x80) * _BYTES) - so_far) >> np.uint64(7) & _BYTES
    shift = passed * _BYTES >> np.uint64(53) & np.uint64(56)
    n -= so_far << np.uint64(8) >> shift & np.uint64(255)
    return integer(shift) + _NTH_IN_BYTE[x >> shift & np.uint64(255), n & np.uint64(7)]


@inlined
def pick(noise: np.uint64, cells: Cells) -> int:
    """A uniform choice from a set that is not empty. Noise 0 gives the lowest cell."""
    skip = below(noise, count(cells))
    index = 0
    while index + 1 < word_count(cells) and skip >= count(word(cells, index)):
        skip -= count(word(cells, index))
        index += 1
    return 64 * index + _nth_bit(bits(word(cells, index)), np.uint64(skip))


# NumPy's PCG64, so that a game in a batch draws what a single environment's `np_random` would.
PCG = np.dtype([("high", "u8"), ("low", "u8"), ("step_high", "u8"), ("step_low", "u8")], align=True)
_PCG_HIGH = np.uint64(0x2360ED051FC65DA4)
_PCG_LOW = np.uint64(0x4385DF649FCCF645)


@inlined
def _high_half_of_product(a: np.uint64, b: np.uint64) -> np.uint64:
    half = np.uint64(32)
    low = np.uint64(0xFFFFFFFF)
    middle = (a >> half) * (b & low) + ((a & low) * (b & low) >> half)
    return (a >> half) * (b >> half) + (middle >> half) + (((a & low) * (b >> half) + (middle & low)) >> half)


@inlined
def random_raw(pcg: Any) -> np.uint64:
    """What `PCG64.random_raw` gives: the 128-bit state is multiplied and stepped, and its halves are folded."""
    high = _high_half_of_product(pcg.low, _PCG_LOW) + pcg.low * _PCG_HIGH + pcg.high * _PCG_LOW
    pcg.low = pcg.low * _PCG_LOW + pcg.step_low
    pcg.high = high + pcg.step_high + np.uint64(pcg.low < pcg.step_low)
    folded = pcg.high ^ pcg.low
    turn = pcg.high >> np.uint64(58)
    return folded >> turn | folded << (-turn & np.uint64(63))
