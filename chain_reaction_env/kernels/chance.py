"""Random numbers for compiled code: the SplitMix64 generator of Steele, Lea and Flood.

Its whole state is one uint64, so every game carries its own stream and no result depends on batch size,
order or threads.
"""

import numpy as np

from .cells import Cells, count, first_cell, rest, word, word_count
from .compiler import inlined, integer

STRIDE = np.uint64(0x9E3779B97F4A7C15)  # added to a stream's state between draws


@inlined
def scramble(x: np.uint64) -> np.uint64:
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return x ^ (x >> np.uint64(31))


@inlined
def draw(stream: np.record) -> np.uint64:
    """The next random bits of a record that has an `rng` field."""
    stream.rng += STRIDE
    return scramble(stream.rng)


@inlined
def below(noise: np.uint64, limit: int) -> int:
    """A uniform integer in range(limit), made from random bits."""
    return integer(((noise >> np.uint64(32)) * np.uint64(limit)) >> np.uint64(32))


@inlined
def pick(noise: np.uint64, cells: Cells) -> int:
    """A uniform choice from a set that is not empty. Noise 0 gives the lowest cell."""
    skip, index = below(noise, count(cells)), 0
    while index + 1 < word_count(cells) and skip >= count(word(cells, index)):
        skip -= count(word(cells, index))
        index += 1
    part = word(cells, index)
    for _ in range(skip):
        part = rest(part)
    return 64 * index + first_cell(part)
