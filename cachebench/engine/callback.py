"""The C function behind every updater written in plain Python.

It calls the method through Python's C API, because a ctypes callback would take longer than the method does.
"""

from functools import cache
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from cachebench.engine.caching import CALLS, EVICT, EXPIRE, MISS
from cachebench.engine.state import CALL_FRAME
from cachebench.jit import array_at, c_function, keyed

_ADDRESS = np.dtype(np.int64)
# PY_VECTORCALL_ARGUMENTS_OFFSET: the callee may use the place before the arguments, as a bound method does for `self`.
_SPARE_PLACE = 1 << 63


@cache
def callback() -> Any:
    """It expects `frame.tables` to list the addresses of each cache's methods, and `frame.caches` to be the event's."""
    return c_function(keyed(_dispatch))


def _dispatch(call: int, row: int, address: int) -> int:
    frame = array_at(address, 1, CALL_FRAME)[0]
    place = frame.asked_cache * len(CALLS) + call
    method = array_at(frame.tables, place + 1, _ADDRESS)[place]
    return _call(method, row, frame.caches, call in (MISS, EVICT, EXPIRE))  # type: ignore[no-any-return]


def _typed(context: Any, method: Any, row: Any, event: Any, answers: Any) -> Any:
    """Returns the method's answer if one is wanted. An exception goes to `sys.unraisablehook`, with the event."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        python, int64 = context.get_python_api(builder), ir.IntType(64)
        method, event = (builder.inttoptr(address, python.pyobj) for address in (args[0], args[2]))
        answer, places = cgutils.alloca_once_value(builder, int64(-1)), cgutils.alloca_once(builder, python.pyobj, 3)
        kind = ir.FunctionType(python.pyobj, [python.pyobj, places.type, int64, python.pyobj])
        vectorcall = cgutils.get_or_insert_function(builder.module, kind, "PyObject_Vectorcall")
        lock = python.gil_ensure()
        row, first = python.long_from_longlong(args[1]), builder.gep(places, [int64(1)])
        builder.store(row, first)
        builder.store(event, builder.gep(places, [int64(2)]))
        result = builder.call(vectorcall, [method, first, int64(2 - _SPARE_PLACE), python.get_null_object()])
        with builder.if_then(cgutils.is_not_null(builder, result), likely=True):
            builder.store(int64(0), answer)
            with builder.if_then(args[3]):
                builder.store(python.long_as_longlong(result), answer)
            python.decref(result)
        python.decref(row)
        with (
            builder.if_then(builder.icmp_signed("==", builder.load(answer), int64(-1)), likely=False),
            builder.if_then(cgutils.is_not_null(builder, python.err_occurred())),
        ):
            python.err_write_unraisable(event)
        python.gil_release(lock)
        return builder.load(answer)

    return numba.int64(numba.int64, numba.int64, numba.int64, numba.boolean), emit


_call: Any = intrinsic(_typed)
