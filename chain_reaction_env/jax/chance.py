"""A cheap way to derive a few random numbers from one of JAX's random keys.

`jax.random` is too slow here: each number would cost a sixth of the time of a whole environment step.
"""

import jax
import jax.numpy as jnp
import numpy as np

_GOLDEN = 0x9E3779B9  # 2**32 / the golden ratio. Modulo 2**32, the multiples of this number are spread evenly


def noise_of(key: jax.Array, count: int) -> list[jax.Array]:
    """Return `count` random uint32 numbers derived from `key`.

    The function scrambles the key's bits, because `jax.random.key(seed)` holds just the seed, which is not random.
    """
    words = jax.random.key_data(key)
    numbers = []
    for index in range(1, count + 1):
        # Each number starts from a different constant, and then has every word of the key mixed in.
        number = jnp.uint32((index * _GOLDEN) % 2**32)
        for word in words:
            number = _scramble(number ^ word)
        numbers.append(number)
    return numbers


def below(noise: jax.Array, limit: jax.Array | int) -> jax.Array:
    """Turn the random number `noise` into an int32 from 0 to `limit - 1`."""
    return (noise % jnp.asarray(limit).astype(jnp.uint32)).astype(jnp.int32)


def _scramble(number: jax.Array) -> jax.Array:
    """Mix the bits of a uint32, using the constants of the last step of MurmurHash3 (Appleby)."""
    number = (number ^ (number >> 16)) * np.uint32(0x85EBCA6B)
    number = (number ^ (number >> 13)) * np.uint32(0xC2B2AE35)
    return number ^ (number >> 16)
