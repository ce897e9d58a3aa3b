"""Random numbers for compiled code, from two generators.

Games draw from SplitMix64, the generator of Steele, Lea and Flood. Its whole state is one uint64, so every game
carries its own stream. So results do not depend on the batch size, on the order of the games, or on the threads.

The second generator is a copy of NumPy's PCG64. It gives each episode the seed of its SplitMix64 stream.
"""

from typing import Any

import numpy as np

from .cells import Cells, bits, count, word, word_count
from .compiler import inlined, integer

STRIDE = np.uint64(0x9E3779B97F4A7C15)  # added to a stream's state between draws
_BYTES = np.uint64(0x0101010101010101)  # multiplying a byte by this repeats it in all eight bytes
_IS_CLEAR = (~np.arange(256)[:, None] >> np.arange(8)) & 1  # _IS_CLEAR[byte, i] is 1 if bit i of the byte is 0
# _NTH_IN_BYTE[byte, n] is the position of the byte's nth set bit. For example, the row for 0b1010 begins 1, 3.
# Set bits have 0 in `_IS_CLEAR`, so a stable argsort lists their positions first, in rising order.
_NTH_IN_BYTE = np.argsort(_IS_CLEAR, kind="stable").astype(np.int8)


@inlined
def scramble(x: np.uint64) -> np.uint64:
    """SplitMix64's output function, which mixes the bits of `x` so that they look random."""
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return x ^ (x >> np.uint64(31))


@inlined
def draw(stream: Any) -> np.uint64:
    """Advance a SplitMix64 stream and return 64 random bits.

    `stream` is a row of a structured array, such as a game, and its `rng` field holds the generator's state.
    """
    stream.rng += STRIDE
    return scramble(stream.rng)


@inlined
def below(noise: np.uint64, limit: int) -> int:
    """A uniform integer in range(limit), made by scaling the top 32 bits of the random number `noise`."""
    # Dividing those bits by 2**32 gives a fraction below 1. The result is that fraction of `limit`, rounded down.
    return integer(((noise >> np.uint64(32)) * np.uint64(limit)) >> np.uint64(32))


@inlined
def _nth_bit(x: np.uint64, n: np.uint64) -> int:
    """The position of the nth set bit of `x`, counting from 0 at the lowest set bit.

    A loop of random length would cost a mispredicted branch on every call. So this uses broadword selection (Vigna,
    2008): it counts the set bits of all eight bytes at once, finds the byte that holds the wanted bit, and looks up
    the position within that byte in a table.

    For example, take n = 3 and an `x` with bits 0, 2, 8 and 9 set. From the lowest byte up, `so_far` holds 2, 4, 4, ...
    and `passed` holds 1, 0, 0, ... So byte 1 is wanted, `shift` is 8, and n becomes 3 - 2 = 1. The table gives 1 for
    that byte and that n, so the result is 8 + 1 = 9.
    """
    # Count the set bits in each pair of bits, and then in each group of four.
    counts = x - ((x >> np.uint64(1)) & (np.uint64(0x55) * _BYTES))
    counts = (counts & (np.uint64(0x33) * _BYTES)) + ((counts >> np.uint64(2)) & (np.uint64(0x33) * _BYTES))
    # Count them in each byte. The last multiplication makes running totals: byte i has the count of bytes 0 to i.
    so_far = ((counts + (counts >> np.uint64(4))) & (np.uint64(0x0F) * _BYTES)) * _BYTES
    # Put a 1 in each byte that lies wholly below the wanted bit, which means that its running total is at most n.
    # To test that, each byte computes 128 + n - total, which has bit 7 set exactly when total <= n.
    passed = ((((n * _BYTES) | (np.uint64(0x80) * _BYTES)) - so_far) >> np.uint64(7)) & _BYTES
    # The multiplication puts the sum of those 1s in the top byte. That sum is the index of the wanted byte. Shifting
    # by 53 instead of 56 gives 8 times that index, which is the position of the byte's first bit.
    shift = ((passed * _BYTES) >> np.uint64(53)) & np.uint64(56)
    # Subtract the set bits of the bytes that were passed, so that n counts within the wanted byte.
    n -= ((so_far << np.uint64(8)) >> shift) & np.uint64(255)
    return integer(shift) + _NTH_IN_BYTE[(x >> shift) & np.uint64(255), n & np.uint64(7)]


@inlined
def pick(noise: np.uint64, cells: Cells) -> int:
    """A uniformly random cell of a set, which must not be empty. If `noise` is 0, it is the lowest cell."""
    skip = below(noise, count(cells))  # the number of the set's cells that come before the chosen cell
    index = 0
    # A set is stored in 64-bit words. Find the word that holds the chosen cell.
    while index + 1 < word_count(cells) and skip >= count(word(cells, index)):
        skip -= count(word(cells, index))
        index += 1
    return 64 * index + _nth_bit(bits(word(cells, index)), np.uint64(skip))


# The state of NumPy's PCG64, so that a game in a batch draws the same numbers as a single environment's `np_random`.
# The 128-bit state and the 128-bit step (the increment) are each stored as two halves.
PCG = np.dtype([("high", "u8"), ("low", "u8"), ("step_high", "u8"), ("step_low", "u8")], align=True)
# The two halves of PCG64's 128-bit multiplier
_PCG_HIGH = np.uint64(0x2360ED051FC65DA4)
_PCG_LOW = np.uint64(0x4385DF649FCCF645)


@inlined
def _high_half_of_product(a: np.uint64, b: np.uint64) -> np.uint64:
    """The top 64 bits of the 128-bit product a * b, by long multiplication of 32-bit halves."""
    half_width = np.uint64(32)
    low_mask = np.uint64(0xFFFFFFFF)
    # Each of the four partial products fits in 64 bits. They are added from the lowest up, with their carries.
    low_by_low = (a & low_mask) * (b & low_mask)
    middle = (a >> half_width) * (b & low_mask) + (low_by_low >> half_width)
    other_middle = (a & low_mask) * (b >> half_width) + (middle & low_mask)
    high_by_high = (a >> half_width) * (b >> half_width)
    return high_by_high + (middle >> half_width) + (other_middle >> half_width)


@inlined
def random_raw(pcg: Any) -> np.uint64:
    """Advance a `PCG` row, and return the 64 bits that NumPy's `PCG64.random_raw` would return."""
    # Compute state = state * multiplier + step, modulo 2**128, in 64-bit halves.
    high = _high_half_of_product(pcg.low, _PCG_LOW) + pcg.low * _PCG_HIGH + pcg.high * _PCG_LOW
    pcg.low = pcg.low * _PCG_LOW + pcg.step_low
    # The comparison is the carry: it is true if adding the step made the low half wrap round.
    pcg.high = high + pcg.step_high + np.uint64(pcg.low < pcg.step_low)
    # The output is the XOR of the two halves, rotated right by the number in the state's top six bits.
    folded = pcg.high ^ pcg.low
    rotation = pcg.high >> np.uint64(58)
    # `-rotation & 63` is 64 - rotation, except that it is 0 when `rotation` is 0.
    return (folded >> rotation) | (folded << (-rotation & np.uint64(63)))
