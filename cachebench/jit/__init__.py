"""How the project compiles."""

from cachebench.jit.compiling import (
    NO_REFCOUNTS,
    Bundle,
    allocating_kernel,
    as_index,
    bundle,
    c_function,
    checked,
    inline,
    kernel,
)
from cachebench.jit.disk import forget_edited_helpers, keyed, names_in
from cachebench.jit.intrinsics import array_at, call_address, prefetch, prefetch_for_write, prefetch_once

__all__ = [
    "NO_REFCOUNTS",
    "Bundle",
    "allocating_kernel",
    "array_at",
    "as_index",
    "bundle",
    "c_function",
    "call_address",
    "checked",
    "forget_edited_helpers",
    "inline",
    "kernel",
    "keyed",
    "names_in",
    "prefetch",
    "prefetch_for_write",
    "prefetch_once",
]
