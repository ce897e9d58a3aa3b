"""A set of cells as one machine integer, a bit per cell, for compiled code.

    bit   0  1  2        The integer has as many 64-bit words as the board needs: one for up to 64 cells.
          3  4  5        Numba compiles each kernel once for each width, so the rules are written once.

Sets take `& | ^ ~ << >> == !=` and are true when not empty. They never mix with ordinary integers.
Arrays store them as 64-bit words, lowest first. `jax/cells.py` is the same set for JAX.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

Cells = int  # what annotations call a set
MAX_WORDS = 7  # of the largest board
_WORD = ir.IntType(64)
_DEFINED_AT_ZERO = ir.IntType(1)(0)


class CellSet(types.Type):
    def __init__(self, words: int) -> None:
        self.words = words
        super().__init__(f"Cells{64 * words}")


@register_model(CellSet)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, cells: CellSet) -> None:
        super().__init__(manager, cells, ir.IntType(64 * cells.words))


def _resized(builder: Any, value: Any, target: Any) -> Any:
    return (builder.zext if value.type.width < target.width else builder.trunc)(value, target)


def _words(builder: Any, cells: Any) -> list[Any]:
    return [_resized(builder, builder.lshr(cells, cells.type(low)), _WORD) for low in range(0, cells.type.width, 64)]


def _define(function: Any, *operands: Any, emit: Callable[..., Any], returns: Any = None) -> None:
    """Teach Numba `function` on sets. `emit(builder, *values)` writes its instructions."""

    def result(*given: Any) -> Any:
        return (returns or given[0]) if all(map(isinstance, given, operands)) else None

    typer = (lambda a: result(a)) if len(operands) == 1 else (lambda a, b: result(a, b))
    type_callable(function)(lambda context: typer)
    lower_builtin(function, *operands)(lambda context, builder, signature, values: emit(builder, *values))


def _shift(instruction: Callable[..., Any]) -> Callable[..., Any]:
    # Shifts stay below 64, and saying so lets a wide one compile to a few instructions a word.
    return lambda b, cells, by: instruction(b, cells, _resized(b, b.and_(by, by.type(63)), cells.type))


_define(operator.and_, CellSet, CellSet, emit=ir.IRBuilder.and_)
_define(operator.or_, CellSet, CellSet, emit=ir.IRBuilder.or_)
_define(operator.xor, CellSet, CellSet, emit=ir.IRBuilder.xor)
_define(operator.invert, CellSet, emit=ir.IRBuilder.not_)
_define(operator.lshift, CellSet, types.Integer, emit=_shift(ir.IRBuilder.shl))
_define(operator.rshift, CellSet, types.Integer, emit=_shift(ir.IRBuilder.lshr))
_define(operator.eq, CellSet, CellSet, returns=types.boolean, emit=lambda b, x, y: b.icmp_unsigned("==", x, y))
_define(operator.ne, CellSet, CellSet, returns=types.boolean, emit=lambda b, x, y: b.icmp_unsigned("!=", x, y))
_define(bool, CellSet, returns=types.boolean, emit=lambda b, x: b.icmp_unsigned("!=", x, x.type(0)))
_define(operator.not_, CellSet, returns=types.boolean, emit=lambda b, x: b.icmp_unsigned("==", x, x.type(0)))


# What the rules need beside those operators. JAX runs each function's body, and Numba the instructions below it.


def nothing(like: Cells) -> Cells:
    """The empty set, as wide as `like`."""
    return like ^ like


def rest(cells: Any) -> Cells:
    """The set without its lowest cell."""
    return cells.rest()


def kept_if(cells: Any, condition: bool) -> Cells:
    """The set, or else the empty one. JAX cannot trace an `if`."""
    return cells.kept_if(condition)


def read(words: Any) -> Cells:
    """The set that a row's field holds."""
    return words


def _address(context: Any, builder: Any, words: Any, value: Any) -> Any:
    data = context.make_array(words)(context, builder, value).data
    return builder.bitcast(data, ir.IntType(64 * words.shape[0]).as_pointer())


def _load(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.load(_address(context, builder, signature.args[0], values[0]), align=8)


def _rarely_kept(builder: Any, cells: Any, condition: Any) -> Any:
    """As a branch, which the processor guesses and need not wait for. Only a player's first move takes it."""
    usual = builder.block
    with builder.if_then(condition, likely=False):
        rare = builder.block
    kept = builder.phi(cells.type)
    kept.add_incoming(cells, rare)
    kept.add_incoming(cells.type(0), usual)
    return kept


_define(nothing, CellSet, emit=lambda b, x: x.type(0))
_define(rest, CellSet, emit=lambda b, x: b.and_(x, b.sub(x, x.type(1))))
_define(kept_if, CellSet, types.Boolean, emit=_rarely_kept)
type_callable(read)(lambda context: lambda words: CellSet(words.shape[0]))
lower_builtin(read, types.Array)(_load)


# For compiled code alone


def _primitive(signature: Any, emit: Callable[..., Any]) -> Any:
    return signature, lambda context, builder, _, values: emit(builder, *values)


@intrinsic
def count(_: Any, cells: Any) -> Any:
    return _primitive(types.int64(cells), lambda b, x: _resized(b, b.ctpop(x), _WORD))


@intrinsic
def first_cell(_: Any, cells: Any) -> Any:
    """The number of the lowest cell."""
    return _primitive(types.int64(cells), lambda b, x: _resized(b, b.cttz(x, _DEFINED_AT_ZERO), _WORD))


@intrinsic
def lowest(_: Any, cells: Any) -> Any:
    """The lowest cell, as a set."""
    return _primitive(cells(cells), lambda b, x: b.and_(x, b.neg(x)))


@intrinsic
def only(_: Any, like: Any, cell: Any) -> Any:
    """The set of one cell, as wide as `like`."""
    return _primitive(like(like, types.int64), lambda b, x, n: b.shl(x.type(1), _resized(b, n, x.type)))


@intrinsic
def has(_: Any, cells: Any, cell: Any) -> Any:
    """1 if the set holds the cell, else 0."""

    def emit(b: Any, x: Any, n: Any) -> Any:
        return b.and_(_resized(b, b.lshr(x, _resized(b, n, x.type)), _WORD), _WORD(1))

    return _primitive(types.int64(cells, types.int64), emit)


@intrinsic
def word_count(_: Any, cells: Any) -> Any:
    return _primitive(types.int64(cells), lambda b, x: _WORD(cells.words))


@intrinsic
def word(_: Any, cells: Any, index: Any) -> Any:
    """Cells 64 * index and up, as a narrow set. Loops over the cells of a wide set are quicker word by word."""

    def emit(b: Any, x: Any, n: Any) -> Any:
        chosen, *parts = _words(b, x)
        for other, part in enumerate(parts, 1):
            chosen = b.select(b.icmp_signed("==", n, _WORD(other)), part, chosen)
        return chosen

    return _primitive(CellSet(1)(cells, types.int64), emit)


@intrinsic
def bits(_: Any, cells: Any) -> Any:
    """A narrow set as a uint64."""
    return _primitive(types.uint64(CellSet(1)), lambda b, x: x)


@intrinsic
def digest(_: Any, cells: Any) -> Any:
    """The set folded into one uint64, for hashing. Saved searches hold these, with wide sets at their widest."""

    def emit(b: Any, x: Any) -> Any:
        folded, *parts = _words(b, x)
        for part in parts and parts + [_WORD(0)] * (MAX_WORDS - cells.words):
            folded = b.add(b.mul(folded, _WORD(0x2545F4914F6CDD1D)), part)
        return folded

    return _primitive(types.uint64(cells), emit)


@intrinsic
def write(_: Any, words: Any, cells: Any) -> Any:
    """Put a set into a row's field."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[1], _address(context, builder, words, values[0]), align=8)
        return context.get_dummy_value()

    return types.none(words, cells), emit
