"""A vector of sixteen floats that compiled code treats as one value. Each float's place is called a "lane".

LLVM, the compiler behind Numba, turns each operation on a vector into the processor's own vector instructions.

Each `@intrinsic` function below tells Numba how to compile a call, such as `get(floats, start)`. It runs during
compilation, and receives Numba's context (`_`) and the types of the call's arguments. It returns the call's signature
and a function, `emit`, that writes the LLVM instructions. In `emit`, `values` holds the call's arguments in order.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

WIDTH = 16
Lanes = Any  # the name of such a vector in type annotations
_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)  # `_VECTOR(None)` is a vector of zeros
_INDEX = ir.IntType(32)  # the type of a lane's number


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


_LANES = _LanesType()


@register_model(_LanesType)
class _Model(models.PrimitiveModel):
    """Tells Numba to hold a value of `_LanesType` as one LLVM vector."""

    def __init__(self, manager: Any, lanes: _LanesType) -> None:
        super().__init__(manager, lanes, _VECTOR)


def _define(function: Any, emit: Callable[..., Any]) -> None:
    """Teach Numba the binary operator `function` for two vectors. `emit` builds its LLVM instruction."""

    @type_callable(function)
    def typing_rule(context: Any) -> Any:
        """Return a function from the operands' types to the result's type. None means that the rule does not apply."""
        return lambda a, b: _LANES if a == b == _LANES else None

    @lower_builtin(function, _LANES, _LANES)
    def instruction(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        # "contract" lets LLVM fuse a multiplication and an addition into one instruction.
        return emit(builder, *values, flags=["contract"])


_define(operator.add, ir.IRBuilder.fadd)
_define(operator.sub, ir.IRBuilder.fsub)
_define(operator.mul, ir.IRBuilder.fmul)


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """A pointer to one number of an array. `values[0]` is the array, and `values[1]` is the number's flat index."""
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    return builder.gep(data, [values[1]], inbounds=True)


def _everywhere(builder: Any, number: Any) -> Any:
    """A vector with `number` in every lane."""
    first = builder.insert_element(_VECTOR(None), number, _INDEX(0))
    # A shuffle's last argument says which lane each result comes from. Here it is all zeros, so lane 0 is repeated.
    return builder.shuffle_vector(first, first, ir.VectorType(_INDEX, WIDTH)(None))


@intrinsic
def get(_: Any, floats: Any, start: Any) -> Any:
    """Load WIDTH numbers from a contiguous float32 array, beginning at the flat index `start`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = builder.bitcast(_address(context, builder, signature, values), _VECTOR.as_pointer())
        return builder.load(address, align=4)

    return _LANES(floats, types.int64), emit


@intrinsic
def put(_: Any, floats: Any, start: Any, lanes: Any) -> Any:
    """Store `lanes` in a contiguous float32 array, beginning at the flat index `start`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = builder.bitcast(_address(context, builder, signature, values), _VECTOR.as_pointer())
        builder.store(values[2], address, align=4)
        return context.get_dummy_value()

    return types.none(floats, types.int64, lanes), emit


@intrinsic
def spread(_: Any, floats: Any, index: Any) -> Any:
    """A vector with `floats.flat[index]` in every lane."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        number = builder.load(_address(context, builder, signature, values))
        return _everywhere(builder, number)

    return _LANES(floats, types.int64), emit


@intrinsic
def constant(_: Any, number: Any) -> Any:
    """A vector with `number` in every lane."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _everywhere(builder, values[0])

    return _LANES(types.float32), emit


@intrinsic
def positive_part(_: Any, lanes: Any) -> Any:
    """The ReLU: `lanes` with each negative number replaced by 0."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", values[0], _VECTOR(None)), _VECTOR(None), values[0])

    return _LANES(lanes), emit


@intrinsic
def where_positive(_: Any, test: Any, lanes: Any) -> Any:
    """`lanes` where `test` is above 0, and 0 elsewhere."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", values[0], _VECTOR(None)), values[1], _VECTOR(None))

    return _LANES(test, lanes), emit


@intrinsic
def total(_: Any, lanes: Any) -> Any:
    """The sum of the lanes. Adding the vector's two halves gives 8 numbers, and repeating that gives 4, 2 and 1."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = values[0]
        width = WIDTH
        while width > 1:
            width //= 2
            # `halves` lists the lane numbers of the lower half and of the upper half. A shuffle picks out those lanes.
            halves = (ir.VectorType(_INDEX, width)(list(range(first, first + width))) for first in (0, width))
            vector = builder.fadd(*(builder.shuffle_vector(vector, vector, half) for half in halves))
        return builder.extract_element(vector, _INDEX(0))

    return types.float32(lanes), emit
