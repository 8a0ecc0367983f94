"""What an updater is told in each call."""

import ctypes
from typing import ClassVar

import numpy as np


class Event(ctypes.Structure):
    """The request or prefetch behind a call. The engine reuses one event, so copy what you keep.

    Sizes are in the caches' unit: objects where all have one size, and else bytes (`Setup.unit_bytes`).
    """

    time_s: float
    request: int
    """The number of the request, from 0 and over all caches. In a plan it is that of the last request served."""
    size: int
    """Of this request. A cached copy keeps the size that it came with, until a larger request replaces it."""
    capacity: int
    used: int
    """What the cache holds now, without the newcomer."""
    rating: float
    """From 0 to 1. This and the next two are NaN for a prefetch and where the workload has none."""
    use_time_s: float
    use_count: float
    score: float
    """The scorer's latest value for this item in this cache. This and the next are 0 without a scorer."""
    per_request: float
    """`Scores.per_request` for this cache."""
    cost: float
    """What a miss costs: this request's delay and energy with no caches or queues, where the mean so far costs 1.

    For a prefetch it is what a request for the item would cost there.
    """
    item: int
    user: int
    """-1 for a prefetch."""
    cache: int
    is_task: bool
    """False for a prefetch."""
    prefetch: bool
    ghost: bool
    """In `miss`, `evict` and `insert`: the item's row was being kept as a ghost. In `rescore`: it is one."""

    _fields_: ClassVar = [
        ("time_s", ctypes.c_double),
        *((name, ctypes.c_int64) for name in ("request", "size", "capacity", "used")),
        *((name, ctypes.c_double) for name in ("rating", "use_time_s", "use_count", "score", "per_request", "cost")),
        *((name, ctypes.c_int32) for name in ("item", "user", "cache")),
        *((name, ctypes.c_bool) for name in ("is_task", "prefetch", "ghost")),
    ]


EVENT = np.dtype([(field[0], np.dtype(field[1])) for field in Event._fields_], align=True)
