"""Intrinsics that let LLVM optimise across a call to a C function, by inlining it and localising its records."""

from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic


def inlinable_address(cfunc: Any) -> Any:
    """An intrinsic that returns the address of a new wrapper around a `c_function`, which LLVM can inline.

    numba's own wrapper forbids inlining what it wraps.

    The disk cache's key includes the C function's name, which holds the hash of its code.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        context.add_linking_libs([cfunc._library])
        name = cfunc.native_name.removeprefix("cfunc.")
        int64, types, convention = ir.IntType(64), [numba.int64] * 3, context.call_conv
        inner = ir.Function(builder.module, convention.get_function_type(numba.int64, types), name)
        wrapper = ir.Function(builder.module, ir.FunctionType(int64, [int64] * 3), f"wrapper.{name}")
        wrapper.linkage, body = "internal", ir.IRBuilder(wrapper.append_basic_block())
        status, answer = convention.call_function(
            body, inner, numba.int64, types, wrapper.args, attrs=("alwaysinline",)
        )
        with body.if_then(status.is_error, likely=False):
            body.call(_error_reporter(context, builder.module, status), [status.code, status.excinfoptr])
        body.ret(answer)
        return builder.ptrtoint(wrapper, int64)

    return intrinsic(lambda context: (numba.int64(), emit))


def _error_reporter(context: Any, module: Any, status: Any) -> Any:
    """Emits a function that hands an exception to `sys.unraisablehook`, as numba's own wrapper does."""
    report = ir.Function(module, ir.FunctionType(ir.VoidType(), [status.code.type, status.excinfoptr.type]), "report")
    report.linkage, body = "internal", ir.IRBuilder(report.append_basic_block())
    report.attributes.add("noinline")
    report.attributes.add("cold")
    python = context.get_python_api(body)
    lock = python.gil_ensure()
    context.call_conv.raise_error(body, python, context.call_conv._get_return_status(body, *report.args))
    python.err_write_unraisable(python.borrow_none())
    python.gil_release(lock)
    body.ret_void()
    return report


@intrinsic  # type: ignore[untyped-decorator]
def stack_copy(context: Any, single: Any) -> Any:
    """Copies an array of one record to the caller's stack, where LLVM can keep its fields in registers."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        array = context.make_array(single)(context, builder, args[0])
        shared, array.data = array.data, cgutils.alloca_once(builder, context.get_data_type(single.dtype))
        cgutils.raw_memcpy(builder, array.data, shared, context.get_constant(numba.intp, 1), single.dtype.size)
        return array._getvalue()

    return single(single), emit


@intrinsic  # type: ignore[untyped-decorator]
def copy_back(context: Any, local: Any, single: Any) -> Any:
    """Writes a `stack_copy` back to the array that it was made from."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        copy, shared = (context.make_array(single)(context, builder, array).data for array in args)
        cgutils.raw_memcpy(builder, shared, copy, context.get_constant(numba.intp, 1), single.dtype.size)
        return context.get_dummy_value()

    return numba.void(single, single), emit
