"""Builds the loop for a lone cache once more for one compiled updater, with the updater's code inside it.

The source is that of every other run. Here the updater's address is a constant and the engine's small records are local
variables, so the compiler inlines the calls and drops whatever the updater never reads.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from cachebench.arrays import Array
from cachebench.engine.single_cache.serving import serve_block
from cachebench.engine.state import Columns, Model, State
from cachebench.jit import kernel

MIN_REQUESTS_TO_INLINE = 2_000_000
"""Requests. It takes some seconds, once for each updater."""

# `loop_with_inlined` gives `_serve` its own values of these globals.
_address = _CALLS = None  # type: Any


@cache
def loop_with_inlined(updater: Any, calls: int) -> Callable[..., None]:
    """Like `lone.loop_for_compiled`."""
    return kernel(_serve, _address=_address_of(updater), _CALLS=calls)


def _serve(s: State, model: Model, w: Columns, first: int, hits: Array) -> None:
    run, frame, caches = _borrow(s.run), _borrow(s.frame), _borrow(s.caches)
    local = State(None, _address(), _CALLS + 0, run, frame, caches, *s[6:])
    serve_block(local, model, w, first, hits)
    _give_back(run, s.run)
    _give_back(caches, s.caches)
    s.frame[0].last_row = frame[0].last_row


def _address_of(cfunc: Any) -> Any:
    """An intrinsic for the address of a twin of a cfunc. numba's own wrapper forbids inlining what it wraps.

    The disk cache's key takes in the cfunc's name, which holds the hash of its code.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        context.add_linking_libs([cfunc._library])
        name = cfunc.native_name.removeprefix("cfunc.")
        int64, types, convention = ir.IntType(64), [numba.int64] * 3, context.call_conv
        inner = ir.Function(builder.module, convention.get_function_type(numba.int64, types), name)
        twin = ir.Function(builder.module, ir.FunctionType(int64, [int64] * 3), f"twin.{name}")
        twin.linkage, body = "internal", ir.IRBuilder(twin.append_basic_block())
        status, answer = convention.call_function(body, inner, numba.int64, types, twin.args, attrs=("alwaysinline",))
        with body.if_then(status.is_error, likely=False):
            body.call(_reporter(context, builder.module, status), [status.code, status.excinfoptr])
        body.ret(answer)
        return builder.ptrtoint(twin, int64)

    return intrinsic(lambda context: (numba.int64(), emit))


def _reporter(context: Any, module: Any, status: Any) -> Any:
    """A function that hands an exception to `sys.unraisablehook`, as a cfunc does."""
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
def _borrow(context: Any, single: Any) -> Any:
    """A copy, on the caller's stack, of an array of one record."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        array = context.make_array(single)(context, builder, args[0])
        shared, array.data = array.data, cgutils.alloca_once(builder, context.get_data_type(single.dtype))
        cgutils.raw_memcpy(builder, array.data, shared, context.get_constant(numba.intp, 1), single.dtype.size)
        return array._getvalue()

    return single(single), emit


@intrinsic  # type: ignore[untyped-decorator]
def _give_back(context: Any, borrowed: Any, single: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        copy, shared = (context.make_array(single)(context, builder, array).data for array in args)
        cgutils.raw_memcpy(builder, shared, copy, context.get_constant(numba.intp, 1), single.dtype.size)
        return context.get_dummy_value()

    return numba.void(single, single), emit
