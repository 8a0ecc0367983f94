"""How the project compiles: numba without reference counting, and a disk cache that is never stale."""

import hashlib
import types
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import numba
import numpy as np
from llvmlite import ir
from numba.core import caching, cgutils
from numba.core.ccallback import CFunc
from numba.core.dispatcher import Dispatcher
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys
from numba.extending import intrinsic, models, register_jitable, register_model, typeof_impl

F = TypeVar("F", bound=Callable[..., Any])

# Counting references to a tuple of arrays costs far more than a request does. Without it code cannot allocate.
BARE = {"_nrt": False, "error_model": "numpy"}
# Nothing calls a helper or a kernel from C, and that entry is slow to compile.
_HELPER = BARE | {"forceinline": True, "no_cfunc_wrapper": True}
_digests: WeakKeyDictionary[Any, str] = WeakKeyDictionary()


def inline(function: F) -> F:
    """Lets compiled code call a function that does not allocate. Python still sees the plain function."""
    register_jitable(**_HELPER)(function)
    # A function that is sent to a worker by value has to be registered again there.
    vars(function)["jitable"] = inline
    return function


def checked(function: F) -> F:
    """Like `inline`, and an index out of range raises. This is for the helpers of compiled updaters."""
    register_jitable(boundscheck=True, **_HELPER)(function)
    vars(function)["jitable"] = checked
    return function


@inline
def natural(value: int) -> int:
    """A number from 0 to 2^32 - 1, unchanged. As an index it spares the compiler's test for a negative one."""
    return np.int64(np.uint32(value))  # type: ignore[return-value]


class Bundle(numba.types.NamedTuple):  # type: ignore[misc]
    """The type of a named tuple that is passed whole. Passing each word of each array is slow to compile."""


@register_model(Bundle)
class _BundleModel(models.TupleModel):  # type: ignore[misc]
    def get_argument_type(self) -> Any:
        return self.get_value_type()

    def as_argument(self, builder: Any, value: Any) -> Any:
        return value

    from_argument = as_argument


def bundle(kind: F) -> F:
    """Makes a class of named tuples a `Bundle`."""
    typeof_impl.register(kind, lambda value, context: Bundle([typeof_impl(part, context) for part in value], kind))
    return kind


def kernel(function: F, *, nogil: bool = True, **bound: Any) -> F:
    """Compiles a function that Python calls, on its first call, with any more globals. It cannot allocate."""
    return _Kernel(function, BARE | {"nogil": nogil}, **bound)  # type: ignore[return-value]


def allocating_kernel(function: F) -> F:
    """Like `kernel`, for a function that creates arrays."""
    return _Kernel(function, {"error_model": "numpy", "nogil": True})  # type: ignore[return-value]


def c_function(function: Any) -> Any:
    """Compiles, now, a `keyed` function of three int64 that returns one. The result has an `address`."""
    signature = (numba.int64,) * 3, numba.int64
    compiled = _on_disk(CFunc(function, signature, locals={}, options=dict(BARE)))
    compiled.compile()
    return compiled


def _on_disk(compiled: Any) -> Any:
    # Where no folder can be written to, as in a locked-down container, each process compiles for itself.
    with suppress(RuntimeError):
        compiled.enable_caching()
        compiled._cache.__class__, compiled._cache._cache_file.__class__ = _Cache, _CacheFile
    return compiled


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """numba would first import all that its compiler knows, scipy included. Loaded code needs only its symbols."""
        import numba.cpython.hashing  # noqa: F401

        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)


class _CacheFile(caching.IndexDataCacheFile):  # type: ignore[misc]
    """Names each compiled version after its argument types and processor.

    numba numbers them, so two processes that compile different versions at once can leave one's code under the other's
    entry.
    """

    def save(self, key: Any, data: Any) -> None:
        name = self._data_name(int(hashlib.sha256(repr(key).encode()).hexdigest()[:12], 16))
        self._save_data(name, data)
        self._save_index(self._load_index() | {key: name})

    def load(self, key: Any) -> Any:
        """Loading imports the module of each function inside, and one made by `exec` or `runpy` cannot be."""
        with suppress(ImportError):
            return super().load(key)


class _Kernel:
    def __init__(self, function: Callable[..., Any], options: dict[str, Any], **bound: Any) -> None:
        self.function, self.options, self.bound = function, options, bound
        self.__doc__ = function.__doc__

    @cached_property
    def compiled(self) -> Any:
        function = keyed(self.function, **self.bound)
        function.__qualname__ += "" if self.options["nogil"] else "_locked"
        return _on_disk(numba.njit(no_cfunc_wrapper=True, **self.options)(function))

    def __call__(self, *args: Any) -> Any:
        return self.compiled(*args)


def keyed(function: Any, **bound: Any) -> Any:
    """A copy of `function`, with more globals, whose name in numba's cache depends on everything that it uses.

    numba notices edits only to the function's own file, so a changed helper or constant elsewhere would run stale.
    """
    copy = types.FunctionType(function.__code__, function.__globals__ | bound, function.__name__)
    copy.__qualname__ = f"{function.__name__}_{_digest(copy, set())}"
    return copy


def refresh(function: Any) -> None:
    """Makes numba forget each helper of `function` that has changed since this was last called for it.

    Within one process it keeps a compiled helper, with the values that its globals had then.
    """
    reached: set[Any] = set()
    _digest(function, reached)
    for helper in reached:
        outside = getattr(helper, "__module__", "").partition(".")[0] != "cachebench"
        if outside and isinstance(helper, types.FunctionType | Dispatcher):
            digest = _digest(helper, set())
            if _digests.get(helper, digest) != digest:
                _forget(helper)
            _digests[helper] = digest


def _forget(helper: Any) -> None:
    if isinstance(helper, Dispatcher):
        helper._reset_overloads()
    elif hasattr(helper, "jitable"):
        for template in cpu_target.typing_context.resolve_value_type(helper).templates:
            template._impl_cache.clear()


def _digest(function: Any, seen: set[Any]) -> str:
    return hashlib.sha256("\n".join(_contents(function, (), seen)).encode()).hexdigest()[:16]


def _contents(value: Any, names: tuple[str, ...], seen: set[Any]) -> Iterator[str]:
    """Text that changes whenever compiled code that reads `value`, or its attributes `names`, would change."""
    if isinstance(value, Dispatcher):
        seen.add(value)
        yield repr(value.targetoptions)
        value = value.py_func
    value = getattr(value, "_defn", value) if type(value).__name__ == "_Intrinsic" else value
    if isinstance(value, types.FunctionType):
        yield f"{value.__module__} {value.__name__}"
        if value not in seen and not _is_library(value.__module__):
            seen.add(value)
            names = tuple(names_in(value.__code__))
            used = [value.__globals__[name] for name in names if name in value.__globals__]
            cells = [cell.cell_contents for cell in value.__closure__ or ()]
            yield from _contents((value.__code__, value.__defaults__, *used, *cells), names, seen)
    elif isinstance(value, types.CodeType):
        yield f"{value.co_code.hex()} {value.co_names} {value.co_varnames}"
        yield from _contents(value.co_consts, names, seen)
    elif isinstance(value, types.ModuleType | type):
        yield f"{value.__name__} {getattr(value, '_fields', '')}"
        if (value, names) not in seen and not _is_library(getattr(value, "__module__", value.__name__)):
            seen.add((value, names))
            yield from _contents(tuple(vars(value)[name] for name in names if name in vars(value)), names, seen)
    elif isinstance(value, tuple):
        yield f"{len(value)} {getattr(value, '_fields', '')}"
        for part in value:
            yield from _contents(part, names, seen)
    elif isinstance(value, np.ndarray):
        yield f"{value.dtype} {value.shape} {hashlib.sha256(value.tobytes()).hexdigest()}"
    else:
        yield repr(value)


def names_in(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from names_in(constant)


def _is_library(module: str | None) -> bool:
    return (module or "").partition(".")[0] in {"builtins", "llvmlite", "math", "numba", "numpy"}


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
claim: Any = _prefetcher(write=True)
"""claim(array, index): likewise, for an element that will be written."""
glance: Any = _prefetcher(write=False, keep=False)
"""glance(array, index): likewise, for an element that is not worth a place in the processor's shared cache."""
array_at: Any = intrinsic(_array_at)
"""array_at(address, length, dtype): memory as an array. `numba.carray` needs reference counting."""
call_address: Any = intrinsic(_call_address)
"""call_address(address, a, b, c): calls a C function of three int64 that returns one."""
