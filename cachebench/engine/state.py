"""The engine's memory: record arrays that Python allocates and the kernels change."""

from typing import Any, NamedTuple

import numba
import numpy as np
from numba.extending import typeof_impl

from cachebench.arrays import Array, record
from cachebench.jit import Bundle, as_index, bundle, inline
from cachebench.network.costs import Costs
from cachebench.network.radio import Radio
from cachebench.stages import TASK_FEATURES
from cachebench.updaters.event import EVENT

FREE, GHOST, RESIDENT = 0, 1, 2

RUN = record(
    unit_bytes=np.int64,
    edges=np.int64,
    next_decision=np.int64,
    rows_used=np.int64,  # a high-water mark
    rows_live=np.int64,
    free_row=np.int64,
    evictions=np.int64,
    first_transfer=np.int64,
    next_transfer=np.int64,
    results_used=np.int64,  # that have ever been taken
    first_scored_decision=np.int64,
    used_prefetch_bytes=np.int64,
    energy_weight=np.float64,
    mean_uncached_s=np.float64,  # over the requests so far, in a network
    mean_uncached_j=np.float64,
    requested_bytes=np.float64,  # so far, in a lone cache
    instant_fetch=np.bool_,
    larger_misses=np.bool_,  # size_change=miss
    shares_downloads=np.bool_,
    shares_results=np.bool_,
    has_scores=np.bool_,
    has_task_rule=np.bool_,
    policy_offloads=np.bool_,
    observed=np.bool_,
)
CACHE = record(capacity=np.int64, used=np.int64, default_score=np.float64, per_request=np.float64)
ROW = record(
    size=np.int64,
    ready_s=np.float64,
    decision=np.int64,
    item=np.int32,
    cache=np.int32,
    chain=np.int32,  # the next row in the hash bucket, or the next free row
    state=np.int8,
    unused_prefetch=np.bool_,
)
# A lone cache never touches `ready_s` or `decision`. They lie over `size`, so that more rows fit the processor's cache.
_FIELDS = ROW.names or ()
SINGLE_CACHE_ROW = np.dtype(
    {"names": _FIELDS, "formats": [ROW[name] for name in _FIELDS], "offsets": [0, 0, 0, 8, 12, 16, 20, 21]}, align=True
)
# The start of a chain of transfers, and a time by which they have all arrived. A task has the time and no chain.
CHAIN = record(newest=np.int64, all_ready_s=np.float64)
ITEM = record(
    chain=CHAIN,
    cycles=np.float64,
    holders=(np.int64, 4),  # a `holder_bit` for each vehicle that has had a copy since none had
    vehicle_copies=np.int32,
    task_requests=np.int32,
)
TRANSFER = record(
    ready_s=np.float64,
    earlier=CHAIN,
    size_bytes=np.int64,
    cache=np.int32,
    item=np.int32,
)
# The transfer of a task's result. `taken` is 0 in a place that has never held one.
RESULT = record(ready_s=np.float64, used=np.int64, size_bytes=np.int64, cache=np.int32, item=np.int32)
EVICTION = record(copy_decision=np.int64, cause_decision=np.int64, cache=np.int32, item=np.int32)
OUTCOME = record(
    delay_s=np.float64,
    energy_j=np.float64,
    uncached_delay_s=np.float64,
    uncached_energy_j=np.float64,
    backhaul_bytes=np.int64,
    served=np.uint8,
    is_task=np.bool_,
)
# The rest of an outcome, written only for a policy that has slot stages.
DETAIL = record(
    decision=np.int64,
    copy_decision=np.int64,
    local_s=np.float64,
    offload_s=np.float64,
    cell=np.int32,
    vehicle=np.int32,
    rule_index=np.int32,
)
FAULT = record(raised=np.int64, call=np.int64, answer=np.int64, cache=np.int64, request=np.int64)
# What the updater is handed. All but the event is for its adapter.
CALL_FRAME = record(
    event=EVENT,
    asked_cache=np.int64,  # the cache, as in the event, which an updater could overwrite
    rows=np.int64,
    row_bytes=np.int64,
    last_row=np.int64,  # in use so far; the array's full length would tell how many requests are coming
    caches=np.int64,
    tables=np.int64,
)
AXIS = record(first_cut=np.int64, stop_cut=np.int64, stride=np.int64)
# A row of a `TaskTable`, with the queue for its share of the edge CPU.
RESERVATION = record(cpu_share=np.float64, free_s=np.float64, keep=np.bool_)


@bundle
class State(NamedTuple):
    network: bool | None
    """None for one cache with no radio, tasks, transfers or plans. See `networked`."""
    updater: int
    """The address of its C function."""
    calls: int
    """A bit for each call that it has."""
    run: Array
    frame: Array
    caches: Array
    fault: Array
    rows: Array
    buckets: Array
    """See `rows.py`."""
    items: Array
    transfers: Array
    """Those numbered from `first_transfer` to before `next_transfer`."""
    results: Array
    list_ends: Array
    """By cache, a guess at the next victim's row and then the latest newcomer's."""
    cpu_free_s: Array
    """The edge nodes' CPUs, then the terminals'."""
    neighbours: Array
    evictions: Array
    score_keys: Array
    score_values: Array


@inline
def networked(s: State) -> bool:
    """This is a constant to the compiler, which builds the same kernels a second time without the network's paths."""
    return s.network is not None


@inline
def holder_bit(cache: int) -> tuple[int, int]:
    """A word of `ITEM.holders`, and the bit in it. Vehicles share them."""
    return cache >> 6 & 3, 1 << (cache & 63)


@inline
def find_pair(keys: Array, cache: int, item: int) -> int:
    """Its place among sorted `pair_keys`, or -1."""
    key, low, high = (np.int64(cache) << 32) + item, 0, len(keys)
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if keys[middle] < key else (low, middle)
    return low if low < len(keys) and keys[low] == key else -1


def aligned_zeros(length: int, dtype: np.dtype[Any]) -> Array:
    """Records of 32 or 64 bytes that each lie within one of the processor's cache lines."""
    memory = np.zeros(length * dtype.itemsize + 64, np.uint8)
    return memory[-memory.ctypes.data % 64 :][: length * dtype.itemsize].view(dtype)


@bundle
class Model(NamedTuple):
    costs: Costs
    radio: Radio


class Columns(NamedTuple):
    """The workload. The last three are by item, and the others by request."""

    time_s: Array
    item: Array
    size_bytes: Array
    user: Array
    rating: Array
    use_time_s: Array
    use_count: Array
    due_s: Array
    input_bytes: Array
    cycles: Array
    deadline_s: Array


@inline
def deadline_of(w: Columns, request: int) -> float:
    return float(w.deadline_s[as_index(w.item[request])] if np.isnan(w.due_s[request]) else w.due_s[request])


@typeof_impl.register(Columns)  # type: ignore[untyped-decorator]
def _typeof_columns(columns: Columns, context: Any) -> Any:
    """Contiguous and broadcast columns get one type, so that one compiled kernel serves every workload."""
    arrays = [numba.types.Array(numba.from_dtype(column.dtype), 1, "A", readonly=True) for column in columns]
    return Bundle(arrays, Columns)


@bundle
class OffloadRules(NamedTuple):
    """A `TaskRule`, flattened, with an axis for each of TASK_FEATURES, and then a `TaskTable`, sorted by key."""

    axes: Array
    cuts: Array
    offload: Array
    keep: Array
    reservation_keys: Array
    reservations: Array
    common_share: Array
    """(edges,): the part of each edge CPU that no lane has reserved."""


def default_offload_rules(edges: int) -> OffloadRules:
    rule = np.zeros(len(TASK_FEATURES), AXIS), np.zeros(0), np.zeros(0, np.bool_), np.zeros(0, np.bool_)
    return OffloadRules(*rule, np.zeros(0, np.int64), np.zeros(0, RESERVATION), np.ones(edges))
