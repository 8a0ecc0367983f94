"""Calls a Python function from compiled code through Python's C API, which is much faster than a ctypes callback."""

from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

# PY_VECTORCALL_ARGUMENTS_OFFSET: the callee may overwrite the element before the arguments, as a bound method does to
# pass `self` without a copy.
_ARGUMENTS_OFFSET = 1 << 63


def _call_python(context: Any, method: Any, row: Any, event: Any, wants_answer: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        python, int64 = context.get_python_api(builder), ir.IntType(64)
        method, event = (builder.inttoptr(address, python.pyobj) for address in (args[0], args[2]))
        answer, arguments = cgutils.alloca_once_value(builder, int64(-1)), cgutils.alloca_once(builder, python.pyobj, 3)
        kind = ir.FunctionType(python.pyobj, [python.pyobj, arguments.type, int64, python.pyobj])
        vectorcall = cgutils.get_or_insert_function(builder.module, kind, "PyObject_Vectorcall")
        lock = python.gil_ensure()
        row, first = python.long_from_longlong(args[1]), builder.gep(arguments, [int64(1)])
        builder.store(row, first)
        builder.store(event, builder.gep(arguments, [int64(2)]))
        result = builder.call(vectorcall, [method, first, int64(2 - _ARGUMENTS_OFFSET), python.get_null_object()])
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


call_python: Any = intrinsic(_call_python)
"""call_python(method, row, event, wants_answer): takes the GIL and calls `method(row, event)`.

`method` and `event` are the addresses of Python objects, and `row` is an integer. The result is the method's integer
answer, or 0 if none is wanted. After an exception it is -1, and `sys.unraisablehook` gets the exception and the event.
"""
