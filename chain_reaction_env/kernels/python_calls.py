"""Ways for a kernel (a compiled function) to let Python run for a moment.

A kernel runs without Python's global interpreter lock (GIL), so it must take that lock before it calls Python. Any
exception in the Python code, including the KeyboardInterrupt from Ctrl-C, ends the kernel.
"""

from collections.abc import Callable
from typing import Any

from numba import types
from numba.extending import intrinsic


def _float_from_python(context: Any, builder: Any, call: Callable[[Any], Any]) -> Any:
    """During compilation, generate code that takes the GIL, calls into Python, and returns the result as a float.

    `call(python)` generates the call into Python, where `python` is Numba's interface to Python's C API. That call
    must give a new reference to a float, or null after an exception.
    """
    python = context.get_python_api(builder)
    gil = python.gil_ensure()
    result = call(python)
    is_null = builder.icmp_unsigned("==", result, result.type(None))
    with builder.if_then(is_null, likely=False):
        python.gil_release(gil)
        context.call_conv.return_exc(builder)
    number = python.float_as_double(result)
    python.decref(result)
    python.gil_release(gil)
    return number


@intrinsic
def check_for_stop(_: Any) -> Any:
    """Call `plumbing.threads.check_for_stop`, which returns the time, or raises an exception if the work must stop."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def call(python: Any) -> Any:
            name = context.insert_const_string(builder.module, "chain_reaction_env.plumbing.threads")
            module = python.import_module(name)
            # If the import failed, `module` is null. Then `result` is null too, as after any other exception.
            result = python.call_method(module, "check_for_stop")
            python.decref(module)
            return result

        return _float_from_python(context, builder, call)

    return types.float64(), emit


@intrinsic
def call_python(_: Any, address: Any) -> Any:
    """Call the function whose `id` is `address`, with no arguments. It must return a float."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def call(python: Any) -> Any:
            return python.call_function_objargs(builder.inttoptr(values[0], python.pyobj), [])

        return _float_from_python(context, builder, call)

    return types.float64(types.uint64), emit
