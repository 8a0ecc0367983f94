"""Low-level operations that numba lacks: CPU prefetch hints, arrays at raw addresses, and calls through a pointer."""

from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic


def _prefetcher(write: bool, keep: bool = True) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        values = context.make_array(signature.args[0])(context, builder, args[0])
        element = cgutils.get_item_pointer(context, builder, signature.args[0], values, [args[1]])
        int32 = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, int32, int32, int32])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(hint, [builder.bitcast(element, cgutils.voidptr_t), int32(int(write)), int32(3 * keep), int32(1)])
        return context.get_dummy_value()

    return intrinsic(lambda context, array, index: (numba.void(array, numba.intp), emit))


def _array_at(context: Any, address: Any, length: Any, dtype: Any) -> Any:
    kind = numba.types.Array(dtype.dtype, 1, "C")

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        array = context.make_array(kind)(context, builder)
        width = context.get_constant(numba.intp, context.get_abi_sizeof(context.get_data_type(kind.dtype)))
        data = builder.inttoptr(args[0], array.data.type)
        context.populate_array(array, data=data, shape=[args[1]], strides=[width], itemsize=width, meminfo=None)
        return array._getvalue()

    return kind(numba.int64, numba.intp, dtype), emit


def _call_address(context: Any, address: Any, first: Any, second: Any, third: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        int64 = ir.IntType(64)
        function = builder.inttoptr(args[0], ir.FunctionType(int64, [int64] * 3).as_pointer())
        return builder.call(function, args[1:], attrs=("alwaysinline",))

    return numba.int64(*[numba.int64] * 4), emit


prefetch: Any = _prefetcher(write=False)
"""prefetch(array, index): asks the processor to start loading an element. The index may be out of range."""
prefetch_for_write: Any = _prefetcher(write=True)
"""prefetch_for_write(array, index): like `prefetch`, for an element that will be written."""
prefetch_once: Any = _prefetcher(write=False, keep=False)
"""prefetch_once(array, index): like `prefetch`, but non-temporal, so as not to pollute the shared CPU cache."""
array_at: Any = intrinsic(_array_at)
"""array_at(address, length, dtype): views memory as an array. Unlike `numba.carray`, it needs no reference counting."""
call_address: Any = intrinsic(_call_address)
"""call_address(address, a, b, c): calls a C function of three int64 that returns one."""
