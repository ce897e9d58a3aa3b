"""The set of cells of `kernels/cells.py`, for JAX. Its words have 32 bits, since JAX has no more by default."""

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
    words: tuple[Any, ...]  # uint32, lowest first. Apart, since XLA then works on each across a whole batch

    def only(self, cell: jax.Array) -> "CellSet":
        """Of these cells, the one with this number, if there is one."""
        bit = jnp.uint32(1) << (cell % BITS).astype(jnp.uint32)
        return CellSet(tuple(jnp.where(cell // BITS == i, word & bit, 0) for i, word in enumerate(self.words)))

    def flags(self, cells: int) -> jax.Array:
        """(cells,) bool."""
        numbers = np.arange(cells, dtype=np.uint32)
        words = self.words[0]
        for index in range(1, len(self.words)):
            words = jnp.where(numbers >= BITS * index, self.words[index], words)
        return words >> jnp.asarray(numbers % BITS) & 1 == 1

    def kept_if(self, condition: Any) -> "CellSet":
        return CellSet(tuple(jnp.where(condition, word, 0) for word in self.words))

    def rest(self) -> "CellSet":
        words, borrow = [], jnp.bool_(True)
        for word in self.words:
            words.append(word & (word - borrow))
            borrow &= word == 0
        return CellSet(tuple(words))

    def _with(self, operation: Callable[..., Any], other: "CellSet") -> "CellSet":
        return CellSet(tuple(map(operation, self.words, other.words)))

    def __and__(self, other: "CellSet") -> "CellSet":
        return self._with(operator.and_, other)

    def __or__(self, other: "CellSet") -> "CellSet":
        return self._with(operator.or_, other)

    def __xor__(self, other: "CellSet") -> "CellSet":
        return self._with(operator.xor, other)

    def __invert__(self) -> "CellSet":
        return CellSet(tuple(~word for word in self.words))

    def __lshift__(self, by: int) -> "CellSet":
        below = (0, *(word >> BITS - by for word in self.words[:-1]))
        return CellSet(tuple(word << by | carried for word, carried in zip(self.words, below, strict=True)))

    def __rshift__(self, by: int) -> "CellSet":
        above = (*(word << BITS - by for word in self.words[1:]), 0)
        return CellSet(tuple(word >> by | carried for word, carried in zip(self.words, above, strict=True)))

    def __eq__(self, other: Any) -> Any:
        return functools.reduce(operator.or_, (self ^ other).words) == 0

    def __ne__(self, other: Any) -> Any:
        return ~(self == other)
