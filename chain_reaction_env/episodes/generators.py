"""Converts each game's random generator between NumPy's `Generator` and the packed form that compiled code uses.

NumPy's default generator, PCG64, consists of a 128-bit state and a 128-bit increment. The packed form splits each into
two uint64 halves. The halves of the increment are named `step_high` and `step_low`.
"""

import secrets
from typing import Any

import numpy as np

from ..kernels.chance import PCG


def unseeded(count: int) -> np.ndarray:
    """Return `count` packed generators, seeded by the operating system."""
    generators = np.frombuffer(bytearray(secrets.token_bytes(count * PCG.itemsize)), PCG)
    generators["step_low"] |= np.uint64(1)  # PCG's increment must be odd
    return generators


def pack(source: int | np.random.Generator) -> tuple[int, ...]:
    """Return a packed generator that draws the same numbers as `default_rng(source)`.

    The exception is a generator that is not a PCG64. One number is drawn from it, and seeds a new PCG64.
    """
    bit_generator = np.random.default_rng(source).bit_generator
    if type(bit_generator) is not np.random.PCG64:
        bit_generator = np.random.PCG64(int(bit_generator.random_raw()))
    state_and_increment = bit_generator.state["state"]
    high, low = divmod(state_and_increment["state"], 2**64)
    step_high, step_low = divmod(state_and_increment["inc"], 2**64)
    return high, low, step_high, step_low


def unpack(element: np.void) -> np.random.Generator:
    """Return a NumPy copy of a packed generator. Drawing from the copy does not affect any game."""
    high, low, step_high, step_low = element.item()
    state_and_increment: Any = {"state": (high << 64) | low, "inc": (step_high << 64) | step_low}
    bit_generator = np.random.PCG64(0)  # any seed would do, because the next line replaces the state
    bit_generator.state = {**bit_generator.state, "state": state_and_increment}
    return np.random.Generator(bit_generator)
