"""Memos: small tables on the stack, in which a kernel (a compiled function) caches its results.

Memos are the only memory that kernels allocate.
"""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from .cells import Cells, first_cell
from .compiler import inlined

SLOTS = 64
Memo = Any  # the name for such a table in type annotations


@intrinsic
def new_memo(_: Any, example: Any) -> Any:
    """Allocate room for SLOTS values of the same type as `example`.

    The memory is not initialised, and it is valid only until the calling function returns.
    """

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return cgutils.alloca_once(builder, context.get_data_type(example), size=SLOTS)

    return types.CPointer(example)(example), emit


@inlined
def slot_of(cell: Cells) -> int:
    """The memo's slot for a cell, which is the cell's number modulo SLOTS.

    The cell is passed as a set of cells (`Cells`). If the set holds several, the one with the lowest number is used.

    On a board of more than SLOTS cells, some cells share a slot. So each entry must record its cell.
    """
    return first_cell(cell) & (SLOTS - 1)
