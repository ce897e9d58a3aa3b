"""Each game's random generator, in the form that kernels draw from and as NumPy's own."""

import secrets

import numpy as np

from ..kernels.chance import PCG


def unseeded(count: int) -> np.ndarray:
    generators = np.frombuffer(bytearray(secrets.token_bytes(count * PCG.itemsize)), PCG)
    generators["step_low"] |= np.uint64(1)
    return generators


def packed(source: int | np.random.Generator) -> tuple[int, ...]:
    """An element that draws what `default_rng(source)` would. A generator of another kind only seeds it."""
    bits = np.random.default_rng(source).bit_generator
    state = (bits if type(bits) is np.random.PCG64 else np.random.PCG64(int(bits.random_raw()))).state["state"]
    return *divmod(state["state"], 2**64), *divmod(state["inc"], 2**64)


def unpacked(element: np.void) -> np.random.Generator:
    """A copy: drawing from it changes no game."""
    high, low, step_high, step_low = element.item()
    bits = np.random.PCG64(0)
    bits.state = {**bits.state, "state": {"state": high << 64 | low, "inc": step_high << 64 | step_low}}
    return np.random.Generator(bits)
