"""How the project compiles."""

from cachebench.jit.compiling import (
    BARE,
    Bundle,
    allocating_kernel,
    as_index,
    bundle,
    c_function,
    checked,
    inline,
    kernel,
)
from cachebench.jit.disk import keyed, names_in, refresh
from cachebench.jit.intrinsics import array_at, call_address, claim, glance, prefetch

__all__ = [
    "BARE",
    "Bundle",
    "allocating_kernel",
    "array_at",
    "as_index",
    "bundle",
    "c_function",
    "call_address",
    "checked",
    "claim",
    "glance",
    "inline",
    "kernel",
    "keyed",
    "names_in",
    "prefetch",
    "refresh",
]
