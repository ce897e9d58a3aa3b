"""A small table on the stack, in which a kernel keeps what it has worked out. Kernels allocate nothing else."""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from .cells import Cells, first_cell
from .compiler import inlined

SLOTS = 64
Memo = Any  # what annotations call one


@intrinsic
def new_memo(_: Any, example: Any) -> Any:
    """Room for SLOTS values of the type of `example`. It holds anything at first, and ends with its caller."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return cgutils.alloca_once(builder, context.get_data_type(example), size=SLOTS)

    return types.CPointer(example)(example), emit


@inlined
def slot_of(cell: Cells) -> int:
    """On large boards cells share slots, so each entry must say whose it is."""
    return first_cell(cell) & (SLOTS - 1)
