"""Compiles with numba, without reference counting."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeVar

import numba
import numpy as np
from numba.core.ccallback import CFunc
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import models, register_jitable, register_model, typeof_impl

from cachebench.jit.disk import keyed, on_disk

F = TypeVar("F", bound=Callable[..., Any])

# Counting references to a tuple of arrays costs far more than a request does. Without it code cannot allocate.
NO_REFCOUNTS = {"_nrt": False, "error_model": "numpy"}
# Nothing calls a helper or a kernel from C, and that entry is slow to compile.
_HELPER = NO_REFCOUNTS | {"forceinline": True, "no_cfunc_wrapper": True}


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
def as_index(value: int) -> int:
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
    return _Kernel(function, NO_REFCOUNTS | {"nogil": nogil}, **bound)  # type: ignore[return-value]


def allocating_kernel(function: F) -> F:
    """Like `kernel`, for a function that creates arrays."""
    return _Kernel(function, {"error_model": "numpy", "nogil": True})  # type: ignore[return-value]


def c_function(function: Any) -> Any:
    """Compiles, now, a `keyed` function of three int64 that returns one. The result has an `address`."""
    with global_compiler_lock:
        compiled = on_disk(_c_compiler, function, NO_REFCOUNTS)
        compiled.compile()
    return compiled


def _c_compiler(function: Any, **options: Any) -> Any:
    return CFunc(function, ((numba.int64,) * 3, numba.int64), locals={}, options=options)


class _Kernel:
    def __init__(self, function: Callable[..., Any], options: dict[str, Any], **bound: Any) -> None:
        self.function, self.options, self.bound = function, options, bound
        self.__doc__ = function.__doc__

    @cached_property
    def compiled(self) -> Any:
        # A run's clock leaves out the time under this lock, and hashing the code is part of loading it.
        with global_compiler_lock:
            return on_disk(numba.njit, keyed(self.function, **self.bound), self.options | {"no_cfunc_wrapper": True})

    def __call__(self, *args: Any) -> Any:
        return self.compiled(*args)
