"""Writing several elements of a contiguous array with one instruction.

Each `intrinsic` here runs during compilation. Its `emit` writes instructions for LLVM, the compiler behind Numba, and
`values` holds the call's arguments in order. `gep` is LLVM's instruction for the address of an array's element.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

_FLOATS = ir.VectorType(ir.FloatType(), 4)
_INDEX = ir.IntType(32)
_FLOAT_TABLE = ir.ArrayType(_FLOATS, 16)  # the type of a table with four floats for each pattern of four bits


def _store(context: Any, builder: Any, signature: Any, values: Any, stored: Any) -> Any:
    """Write the instruction that puts `stored` in the array `values[0]`, at the flat index `values[1]`."""
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    address = builder.gep(data, [values[1]])
    builder.store(stored, builder.bitcast(address, stored.type.as_pointer()), align=1)
    return context.get_dummy_value()


@intrinsic
def put_floats(_: Any, out: Any, start: Any, bits: Any) -> Any:
    """Write the four lowest bits of `bits` to `out` as float32 ones and zeros, starting at the flat index `start`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        rows = [_FLOATS([float((number >> bit) & 1) for bit in range(4)]) for number in range(16)]
        table = context.insert_unique_const(builder.module, "four_bits_as_floats", _FLOAT_TABLE(rows))
        _, _, all_bits = values
        four_bits = builder.and_(all_bits, all_bits.type(0b1111))
        row = builder.gep(table, [_INDEX(0), four_bits])
        return _store(context, builder, signature, values, builder.load(row))

    return types.none(out, types.int64, types.uint64), emit


@intrinsic
def copy_floats(_: Any, source: Any, first: Any, out: Any, start: Any) -> Any:
    """Copy four float32 values from the flat index `first` of `source` to the flat index `start` of `out`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = context.make_array(source)(context, builder, values[0]).data
        four = builder.load(builder.bitcast(builder.gep(data, [values[1]]), _FLOATS.as_pointer()), align=4)
        # `_store` writes to a call's first argument, so pretend that `source` and `first` were not passed.
        out_signature = types.none(out)
        out_and_start = values[2:]
        return _store(context, builder, out_signature, out_and_start, four)

    return types.none(source, types.int64, out, types.int64), emit


@intrinsic
def put_bytes(_: Any, out: Any, start: Any, number: Any, count: Any) -> Any:
    """Write the lowest `count` bytes of `number`, but at most eight, to `out`, starting at the flat index `start`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        array, at, word, length = values
        with builder.if_else(builder.icmp_signed(">=", length, length.type(8))) as (whole, part):
            with whole:
                _store(context, builder, signature, values, word)
            with part:
                # Write a piece of 4, 2 or 1 bytes for each bit that is set in the count. For example, 6 is 4 + 2.
                for size in (4, 2, 1):
                    larger_sizes = 8 - 2 * size  # a mask of the bits above `size`: 0b000, 0b100 or 0b110
                    before = builder.and_(length, length.type(larger_sizes))  # the number of bytes already written
                    needed = builder.icmp_signed("!=", builder.and_(length, length.type(size)), length.type(0))
                    with builder.if_then(needed):
                        bits_before = builder.shl(before, length.type(3))
                        piece = builder.trunc(builder.lshr(word, bits_before), ir.IntType(8 * size))
                        _store(context, builder, signature, (array, builder.add(at, before)), piece)
        return context.get_dummy_value()

    return types.none(out, types.int64, types.uint64, types.int64), emit
