"""The JAX version of the cell sets in `kernels/cells.py`.

A set has one bit for each cell, and the bits are stored in integers called words. A word has 32 bits here, which is
JAX's default limit. So cell 35, for example, is bit 3 of word 1.
"""

import functools
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

BITS = 32


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False)
class CellSet:
    """A set of cells, stored as one bit for each cell."""

    # The words are uint32, lowest first. Each word is a separate array. So when `jax.vmap` runs a batch of games, each
    # operation works on the same word of every game at once.
    words: tuple[Any, ...]

    def only(self, cell: jax.Array) -> "CellSet":
        """Return a set that holds just `cell` if `cell` is in this set, and otherwise the empty set."""
        bit = jnp.uint32(1) << (cell % BITS).astype(jnp.uint32)
        return CellSet(tuple(jnp.where(cell // BITS == i, word & bit, 0) for i, word in enumerate(self.words)))

    def flags(self, cell_count: int) -> jax.Array:
        """Return a bool array of shape (cell_count,) that says which cells are in the set."""
        word_of, bit_of = np.divmod(np.arange(cell_count, dtype=np.uint32), BITS)
        # found[i][cell] is not 0 if word i holds the cell's bit and that bit is set.
        found = [word & np.where(word_of == i, 1 << bit_of, 0).astype(np.uint32) for i, word in enumerate(self.words)]
        return functools.reduce(operator.or_, found) != 0

    def count(self) -> jax.Array:
        """Return the number of cells in the set, as an int32."""
        return sum(map(jax.lax.population_count, self.words), start=jnp.uint32(0)).astype(jnp.int32)

    def nth(self, n: jax.Array) -> jax.Array:
        """Return the number of the set's `n`th cell, counting from 0. It is found by a binary search."""
        word = self.words[0]
        cell = jnp.int32(0)
        # First find the word that holds the cell. Then halve that word until one bit is left.
        for higher in self.words[1:]:
            word, cell, n = _narrow_search(word, higher, BITS, cell, n)
        for width in 16, 8, 4, 2, 1:
            word, cell, n = _narrow_search(word & (2**width - 1), word >> width, width, cell, n)
        return cell

    def kept_if(self, condition: Any) -> "CellSet":
        """Return this set if `condition` holds, and otherwise the empty set."""
        return CellSet(tuple(jnp.where(condition, word, 0) for word in self.words))

    def rest(self) -> "CellSet":
        """Return the set without its lowest cell. This is `x & (x - 1)`, with the borrow carried between words."""
        words = []
        borrow = jnp.bool_(True)
        for word in self.words:
            words.append(word & (word - borrow.astype(jnp.uint32)))
            borrow &= word == 0
        return CellSet(tuple(words))

    def _combine(self, operation: Callable[..., Any], other: "CellSet") -> "CellSet":
        return CellSet(tuple(map(operation, self.words, other.words)))

    def __and__(self, other: "CellSet") -> "CellSet":
        return self._combine(operator.and_, other)

    def __or__(self, other: "CellSet") -> "CellSet":
        return self._combine(operator.or_, other)

    def __xor__(self, other: "CellSet") -> "CellSet":
        return self._combine(operator.xor, other)

    def __invert__(self) -> "CellSet":
        return CellSet(tuple(~word for word in self.words))

    def __lshift__(self, by: int) -> "CellSet":
        # The bits that leave the top of each word are carried into the bottom of the next word.
        carries = (0, *(word >> (BITS - by) for word in self.words[:-1]))
        return CellSet(tuple((word << by) | carried for word, carried in zip(self.words, carries, strict=True)))

    def __rshift__(self, by: int) -> "CellSet":
        # The bits that leave the bottom of each word are carried into the top of the word before.
        carries = (*(word << (BITS - by) for word in self.words[1:]), 0)
        return CellSet(tuple((word >> by) | carried for word, carried in zip(self.words, carries, strict=True)))

    def __eq__(self, other: Any) -> Any:
        return functools.reduce(operator.or_, (self ^ other).words) == 0

    def __ne__(self, other: Any) -> Any:
        return ~(self == other)


def _narrow_search(low: Any, high: Any, width: int, cell: jax.Array, n: jax.Array) -> tuple[Any, jax.Array, jax.Array]:
    """Take one step of the search in `nth`, and return the bits to search next, with the new `cell` and `n`.

    `low` holds the bits of `width` cells, starting at cell number `cell`. `high` holds the bits of the next cells. If
    `low` has at most `n` set bits, the wanted cell lies beyond it, so the search continues in `high`.
    """
    held = jax.lax.population_count(low).astype(jnp.int32)
    skips = held <= n
    return jnp.where(skips, high, low), jnp.where(skips, cell + width, cell), jnp.where(skips, n - held, n)
