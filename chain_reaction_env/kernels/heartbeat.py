"""A way for a long kernel to let Python run for a moment."""

from typing import Any

from numba import types
from numba.extending import intrinsic


@intrinsic
def heartbeat(_: Any) -> Any:
    """Call `threads.heartbeat` and return the time. What it raises, Ctrl-C included, ends the kernel."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        python = context.get_python_api(builder)
        gil = python.gil_ensure()
        module = python.import_module(
            context.insert_const_string(builder.module, "chain_reaction_env.plumbing.threads")
        )

        def leave_if_failed(result: Any) -> None:
            with builder.if_then(builder.icmp_unsigned("==", result, result.type(None)), likely=False):
                python.gil_release(gil)
                context.call_conv.return_exc(builder)

        leave_if_failed(module)
        result = python.call_method(module, "heartbeat")
        python.decref(module)
        leave_if_failed(result)
        now = python.float_as_double(result)
        python.decref(result)
        python.gil_release(gil)
        return now

    return types.float64(), emit
