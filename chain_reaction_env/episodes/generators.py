"""Converts each game's random generator between NumPy's `Generator` and the packed form that compiled code uses.

NumPy's default generator, PCG64, consists of a 128-bit state and a 128-bit increment. The packed form splits each into
two uint64 halves. The halves of the increment are named `step_high` and `step_low`.
"""

import secrets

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
    bits = np.random.default_rng(source).bit_generator
    pcg = bits if type(bits) is np.random.PCG64 else np.random.PCG64(int(bits.random_raw()))
    state = pcg.state["state"]
    high, low = divmod(state["state"], 2**64)
    step_high, step_low = divmod(state["inc"], 2**64)
    return high, low, step_high, step_low


def unpack(element: np.void) -> np.random.Generator:
    """Return a NumPy copy of a packed generator. Drawing from the copy does not affect any game."""
    high, low, step_high, step_low = element.item()
    bits = np.random.PCG64(0)  # any seed would do, because the next line replaces the state
    bits.state = {**bits.state, "state": {"state": (high << 64) | low, "inc": (step_high << 64) | step_low}}
    return np.random.Generator(bits)
