"""Calling a user's heuristic from inside a search. A "judge" is the record that holds the heuristic.

The heuristic is called through a pointer, so one compiled search serves every function.

The searches work in integers, so the heuristic's float x becomes sign(x) * (the 64 bits of abs(x), read as an integer).
A larger float always gives a larger integer. A win's value is above all these integers, and a loss's is below them all,
even if x is infinite.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from chain_reaction_env.kernels.cells import MAX_WORDS
from chain_reaction_env.kernels.compiler import inlined, integer, routine
from chain_reaction_env.kernels.game import AnyBitboard, Row
from chain_reaction_env.kernels.python_calls import call_python
from chain_reaction_env.kernels.views import put_board

JUDGED_WIN = 0x7FF8 << 48  # above 0x7FF0 << 48, which is the integer that an infinite float becomes
INFINITY = 0x7FFF << 48  # above every value in a search, even a win's
_MAX_BOARD_SHAPE = (64 * MAX_WORDS,)  # the shape of an array that can hold the largest board

Judge = Row
JUDGE = np.dtype(
    [
        ("compiled", "u8"),  # the address of a function with the signature COMPILED, or 0
        ("plain", "u8"),  # the `id` of a Python function. It is called if `compiled` is 0 or gives NaN.
        ("rows", "i8"),
        ("cols", "i8"),
        # `board` and `critical_mass` are the heuristic's arguments, rewritten for each call.
        ("board", "i1", _MAX_BOARD_SHAPE),
        ("critical_mass", "i1", _MAX_BOARD_SHAPE),
        ("true_critical_mass", "i1", _MAX_BOARD_SHAPE),  # a spare copy, in case the heuristic changes `critical_mass`
        ("moves_last", "?"),  # with two players, whether the searching agent makes the search's last move
    ],
    align=True,
)
_BYTES = types.CPointer(types.int8)
COMPILED = types.float64(_BYTES, _BYTES, types.int64, types.int64)  # board, critical_mass, rows, cols


@intrinsic
def _call_compiled(_: Any, address: Any, board: Any, critical_mass: Any, rows: Any, cols: Any) -> Any:
    """Call the function at `address`, which has the signature COMPILED."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        # `values` holds the five arguments from `address` to `cols`. The two arrays are passed on as pointers.
        pointers = [context.make_array(board)(context, builder, array).data for array in values[1:3]]
        arguments = [*pointers, *values[3:]]
        function_type = ir.FunctionType(ir.DoubleType(), [argument.type for argument in arguments])
        return builder.call(builder.inttoptr(values[0], function_type.as_pointer()), arguments)

    return types.float64(types.uint64, board, critical_mass, types.int64, types.int64), emit


@inlined
def only_judge(judges: np.ndarray | None) -> Judge | None:
    """The single judge in the array `judges`, or None if there is no array."""
    if judges is None:
        return None
    return judges[0]


@inlined
def win_for(judge: Judge | None, usual: int) -> int:
    """The value of a win: `usual` for a built-in heuristic, and JUDGED_WIN for a user's."""
    if judge is None:
        return usual
    return JUDGED_WIN


@routine
def judged(judge: Judge, p: AnyBitboard) -> int:
    """The heuristic's value of `p`, as an integer. `p` must be seen from the searching agent's side."""
    cells = judge.rows * judge.cols
    value = np.nan
    if judge.compiled:
        put_board(cells, p, judge.board, 0)  # writes the orb counts of `p` into `judge.board`, starting at index 0
        for cell in range(cells):
            judge.critical_mass[cell] = judge.true_critical_mass[cell]
        value = _call_compiled(judge.compiled, judge.board, judge.critical_mass, judge.rows, judge.cols)
    if np.isnan(value):
        put_board(cells, p, judge.board, 0)  # if the compiled function ran, it might have changed the board
        value = call_python(judge.plain)  # the Python function gets no arguments, and reads `judge.board` itself
    magnitude = integer(np.float64(abs(value)).view(np.int64))
    return -magnitude if value < 0 else magnitude


def as_number(value: int) -> float:
    """Convert a value of `judged` back to the heuristic's own float. A win or a loss becomes infinite."""
    magnitude = np.inf if abs(value) >= JUDGED_WIN else np.int64(abs(value)).view(np.float64)
    return float(-magnitude if value < 0 else magnitude)
