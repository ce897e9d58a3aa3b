"""A set of cells as one machine integer, a bit per cell, for compiled code.

Bit n stands for cell n. On a 2x3 board, for example, the top row is the set 0b000111:

    0  1  2
    3  4  5

The integer has as many 64-bit words as the board needs: one for up to 64 cells. A set of one word is called narrow, and
a set of several words is called wide. Numba compiles the same source separately for each width of set.

Numba's own integers have at most 64 bits. So this module defines a new type, by writing instructions for LLVM, the
compiler behind Numba. In the functions that write them, `b` is LLVM's instruction builder, and `x`, `y` and `n` are the
operands.

A function marked `@intrinsic` is also defined by LLVM instructions. Its body runs during compilation, so each parameter
holds the Numba type of an argument, and not its value. Its first parameter, `_`, is supplied by Numba.

Sets support `& | ^ ~ << >> == !=` and are true when not empty. They never mix with ordinary integers.
Arrays store a set as 64-bit words, with the lowest word first. `jax/cells.py` defines the same set for JAX.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

Cells = int  # the name for a set in type annotations
MAX_WORDS = 7  # the number of words that the largest board needs
_WORD = ir.IntType(64)
# The flag that tells LLVM's `cttz` (count trailing zeros) to give a defined result for 0.
_DEFINED_AT_ZERO = ir.IntType(1)(0)
_DIGEST_MULTIPLIER = _WORD(0x2545F4914F6CDD1D)  # odd, so multiplying by it loses no information


class CellSet(types.Type):
    """Numba's type for a set of cells that takes this many 64-bit words."""

    def __init__(self, words: int) -> None:
        self.words = words
        super().__init__(f"Cells{64 * words}")


@register_model(CellSet)
class _Model(models.PrimitiveModel):
    """Tells Numba to represent a set as a single LLVM integer."""

    def __init__(self, manager: Any, cells: CellSet) -> None:
        super().__init__(manager, cells, ir.IntType(64 * cells.words))


def _resize(builder: Any, value: Any, target: Any) -> Any:
    """The integer `value`, extended with zeros or truncated to the type `target`."""
    return (builder.zext if value.type.width < target.width else builder.trunc)(value, target)


def _words(builder: Any, cells: Any) -> list[Any]:
    """Split a set into its 64-bit words, lowest first."""
    return [_resize(builder, builder.lshr(cells, cells.type(low)), _WORD) for low in range(0, cells.type.width, 64)]


def _define(function: Any, *operand_types: Any, emit: Callable[..., Any], returns: Any = None) -> None:
    """Define `function` in Numba for operands of the given types.

    `emit(builder, *values)` writes its instructions. The result has the type `returns`, or by default the type of the
    first operand.
    """

    def result(*given: Any) -> Any:
        # None tells Numba that this definition does not apply to the given types.
        return (returns or given[0]) if all(map(isinstance, given, operand_types)) else None

    # A typer tells Numba the result's type. Numba reads the typer's parameter list, so the typer needs one parameter
    # for each operand, and not `*given`.
    typer = (lambda a: result(a)) if len(operand_types) == 1 else (lambda a, b: result(a, b))
    type_callable(function)(lambda context: typer)
    lower_builtin(function, *operand_types)(lambda context, builder, signature, values: emit(builder, *values))


def _shift(instruction: Callable[..., Any]) -> Callable[..., Any]:
    """Make the `emit` function for one of LLVM's shift instructions."""

    def emit(b: Any, cells: Any, by: Any) -> Any:
        # Every shift is by less than 64. Masking the amount with 63 tells the compiler so, and a wide shift then takes
        # only a few instructions for each word.
        amount = b.and_(by, by.type(63))
        return instruction(b, cells, _resize(b, amount, cells.type))

    return emit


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


# The game's rules run under both JAX and Numba, and call the next four functions. JAX runs the Python bodies of these
# functions. Numba ignores the bodies, and uses the instructions that are registered further down.


def empty_set_like(like: Cells) -> Cells:
    """The empty set, with the same width as the set `like`."""
    return like ^ like


def rest(cells: Any) -> Cells:
    """The set without its lowest-numbered cell."""
    return cells.rest()


def kept_if(cells: Any, condition: bool) -> Cells:
    """`cells` if `condition` holds, and otherwise the empty set. It replaces an `if`, which JAX cannot trace."""
    return cells.kept_if(condition)


def read(words: Any) -> Cells:
    """The set that is stored in `words`, which is a field of a row in a structured array."""
    return words


def _address(context: Any, builder: Any, array_type: Any, array: Any) -> Any:
    """A pointer through which all the words of `array` are read or written as one integer."""
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(data, ir.IntType(64 * array_type.shape[0]).as_pointer())


def _load(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.load(_address(context, builder, signature.args[0], values[0]), align=8)


def _emit_kept_if(builder: Any, cells: Any, condition: Any) -> Any:
    """Write the instructions of `kept_if`.

    The instructions use a branch, because the processor then guesses the condition and need not wait for it. The guess
    is easy, since the condition holds only on a player's first move.
    """
    usual = builder.block
    with builder.if_then(condition, likely=False):
        rare = builder.block
    # A phi picks a value according to which block ran last: `cells` if it was `rare`, and 0 if it was `usual`.
    kept = builder.phi(cells.type)
    kept.add_incoming(cells, rare)
    kept.add_incoming(cells.type(0), usual)
    return kept


_define(empty_set_like, CellSet, emit=lambda b, x: x.type(0))
# x & (x - 1) clears the lowest set bit.
_define(rest, CellSet, emit=lambda b, x: b.and_(x, b.sub(x, x.type(1))))
_define(kept_if, CellSet, types.Boolean, emit=_emit_kept_if)
type_callable(read)(lambda context: lambda words: CellSet(words.shape[0]))
lower_builtin(read, types.Array)(_load)


# Only compiled code can call the remaining functions.


def _primitive(signature: Any, emit: Callable[..., Any]) -> Any:
    """What an intrinsic must return: its signature, and a function that writes its instructions.

    Numba writes a signature as `result_type(*argument_types)`. In the intrinsics below, the parameter `cells` holds a
    type. So `types.int64(cells)` takes a set and returns an int64, and `cells(cells)` takes a set and returns a set.
    """
    return signature, lambda context, builder, _, values: emit(builder, *values)


@intrinsic
def count(_: Any, cells: Any) -> Any:
    """The number of cells in the set."""
    return _primitive(types.int64(cells), lambda b, x: _resize(b, b.ctpop(x), _WORD))


@intrinsic
def first_cell(_: Any, cells: Any) -> Any:
    """The smallest cell number in the set."""
    return _primitive(types.int64(cells), lambda b, x: _resize(b, b.cttz(x, _DEFINED_AT_ZERO), _WORD))


@intrinsic
def lowest(_: Any, cells: Any) -> Any:
    """The lowest-numbered cell, as a set of one cell."""
    # x & -x keeps only the lowest set bit.
    return _primitive(cells(cells), lambda b, x: b.and_(x, b.neg(x)))


@intrinsic
def singleton_like(_: Any, like: Any, cell: Any) -> Any:
    """The set that holds only `cell`, with the same width as the set `like`."""
    return _primitive(like(like, types.int64), lambda b, x, n: b.shl(x.type(1), _resize(b, n, x.type)))


@intrinsic
def has(_: Any, cells: Any, cell: Any) -> Any:
    """1 if the set holds the cell, else 0."""

    def emit(b: Any, x: Any, n: Any) -> Any:
        return b.and_(_resize(b, b.lshr(x, _resize(b, n, x.type)), _WORD), _WORD(1))

    return _primitive(types.int64(cells, types.int64), emit)


@intrinsic
def word_count(_: Any, cells: Any) -> Any:
    return _primitive(types.int64(cells), lambda b, x: _WORD(cells.words))


@intrinsic
def word(_: Any, cells: Any, index: Any) -> Any:
    """The 64 cells that start at cell 64 * index, as a narrow set.

    A loop over the cells of a wide set is quicker if it goes word by word.
    """

    def emit(b: Any, x: Any, n: Any) -> Any:
        chosen, *later_words = _words(b, x)
        for word_index, later_word in enumerate(later_words, 1):
            # Keep the word whose index equals `n`, without a branch.
            chosen = b.select(b.icmp_signed("==", n, _WORD(word_index)), later_word, chosen)
        return chosen

    return _primitive(CellSet(1)(cells, types.int64), emit)


@intrinsic
def bits(_: Any, cells: Any) -> Any:
    """A narrow set as a uint64."""
    return _primitive(types.uint64(CellSet(1)), lambda b, x: x)


@intrinsic
def digest(_: Any, cells: Any) -> Any:
    """The set folded into one uint64, for hashing.

    A narrow set is its own digest. A wide set is first padded with zeros to MAX_WORDS words, so the same cells give the
    same digest in every wide set.

    Game-tree searches that are saved to disk depend on digests, so the formula must not change.
    """

    def emit(b: Any, x: Any) -> Any:
        folded, *later_words = _words(b, x)
        is_wide = cells.words > 1
        padding = [_WORD(0)] * (MAX_WORDS - cells.words) if is_wide else []
        for part in later_words + padding:
            folded = b.add(b.mul(folded, _DIGEST_MULTIPLIER), part)
        return folded

    return _primitive(types.uint64(cells), emit)


@intrinsic
def write(_: Any, words: Any, cells: Any) -> Any:
    """Store a set in `words`, which is a field of a row in a structured array."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        array, cell_set = values
        builder.store(cell_set, _address(context, builder, words, array), align=8)
        return context.get_dummy_value()

    return types.none(words, cells), emit
