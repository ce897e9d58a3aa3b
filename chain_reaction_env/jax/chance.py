"""A few random numbers from a key. `jax.random` would take a sixth of a step for each."""

import jax
import jax.numpy as jnp
import numpy as np

_GOLDEN = 0x9E3779B9


def noise_of(key: jax.Array, count: int) -> list[jax.Array]:
    """`count` random uint32. The key's own bits will not do, since those of `jax.random.key(seed)` are the seed."""
    words = jax.random.key_data(key)
    numbers = []
    for index in range(1, count + 1):
        number = jnp.uint32(index * _GOLDEN % 2**32)
        for word in words:
            number = _scrambled(number ^ word)
        numbers.append(number)
    return numbers


def below(noise: jax.Array, limit: jax.Array | int) -> jax.Array:
    """An int32 from 0 to `limit - 1`."""
    return (noise % jnp.asarray(limit).astype(jnp.uint32)).astype(jnp.int32)


def _scrambled(number: jax.Array) -> jax.Array:
    """With the constants of MurmurHash3's last step (Appleby)."""
    number = (number ^ (number >> 16)) * np.uint32(0x85EBCA6B)
    number = (number ^ (number >> 13)) * np.uint32(0xC2B2AE35)
    return number ^ (number >> 16)
