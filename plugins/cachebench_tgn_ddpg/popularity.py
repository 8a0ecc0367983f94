"""Step 3.4, the updater `popularity`: corrects the forecast with the true demand, as each request comes.

A copy's priority is its benefit per byte: the scorer's value, plus the benefit of the requests since the last scores,
by their true cost, use time and use count. A new item evicts only copies of lower priority, lowest first, and evicts
none if that would not make room. A declined item stays as a ghost until the next scores, so that its requests still add
up.

Scores are stale after `stale_after` requests that would also have filled the cache. Priorities then age as in GDSF:
each new one is raised by the lowest priority in the cache.
"""

import numpy as np

from cachebench.updaters import (
    ADMIT,
    DECLINE,
    NO_ROW,
    REMEMBER,
    Array,
    CompiledUpdater,
    Event,
    Record,
    checked,
    heaps,
    lists,
    record,
)
from cachebench_tgn_ddpg.settings import PopularitySettings

# All caches share one array of these, with a heap for each, because under `one_location` a vehicle may demote an edge
# node's copy. The other fields, in element 0 only, identify the latest copy that a request left at an edge node.
_STORE = record(heap=heaps.HEAP, request=np.int64, row=np.int64, cache=np.int64)
_LEAST_PRIORITY = 1e-300
# The least weight of a request while the scores are stale.
_STALE_WEIGHT = 0.5
_MEAN = record(total=np.float64, count=np.int64)


class Popularity(CompiledUpdater):
    settings: PopularitySettings
    row_type = record(**heaps.HEAP_LINKS, **lists.LINKS, value=np.float64, size=np.int64)
    cache_type = record(
        victims=lists.LIST,
        ghosts=lists.LIST,
        use_time=_MEAN,
        use_count=_MEAN,
        is_vehicle=np.bool_,
        correction=np.bool_,
        one_location=np.bool_,
        rescored=np.bool_,
        stale_after=np.int64,
        requests=np.int64,
        requested_bytes=np.int64,
        inflation=np.float64,
    )
    table_type = _STORE

    def start(self, cache: Record, number: int) -> Array:
        cache.is_vehicle = self.setup.is_vehicle[number]
        cache.correction, cache.one_location = self.settings.correction, self.settings.one_location
        cache.stale_after = self.settings.stale_after or 0
        if number == 0:
            self._stores = np.zeros(self.setup.caches, _STORE)
        return self._stores

    @staticmethod
    def hit(cache: Record, rows: Array, row: int, event: Event, stores: Array) -> None:
        rows[row].value += _observed_benefit(cache, event)
        heaps.update(stores[event.cache].heap, rows, row, cache.inflation + rows[row].value / rows[row].size)

    @staticmethod
    def miss(cache: Record, rows: Array, row: int, event: Event, stores: Array) -> int:
        if event.ghost:
            lists.unlink(cache.ghosts, rows, row)
        else:
            rows[row].value = event.score
        rows[row].size = event.size
        if event.prefetch:
            return ADMIT
        rows[row].value += _observed_benefit(cache, event)
        last = stores[0]
        edge_copy = last.row if cache.one_location and cache.is_vehicle and last.request == event.request else NO_ROW
        better_at_edge = edge_copy != NO_ROW and rows[edge_copy].value > rows[row].value
        if (
            not better_at_edge
            and event.size <= event.capacity
            and _choose_victims(cache, rows, row, event, stores[event.cache].heap)
        ):
            if edge_copy and rows[edge_copy].value < rows[row].value:
                heaps.update(stores[last.cache].heap, rows, edge_copy, 0.0)
            return ADMIT
        if not _per_request(cache, event):
            return DECLINE
        lists.append(cache.ghosts, rows, row)
        return REMEMBER

    @staticmethod
    def evict(cache: Record, rows: Array, row: int, event: Event, stores: Array) -> int:
        return lists.pop_oldest(cache.victims, rows) or heaps.pop_lowest(stores[event.cache].heap, rows)

    @staticmethod
    def insert(cache: Record, rows: Array, row: int, event: Event, stores: Array) -> None:
        heaps.push(stores[event.cache].heap, rows, row, cache.inflation + rows[row].value / event.size)
        if not cache.is_vehicle and not event.prefetch:
            stores[0].request, stores[0].row, stores[0].cache = event.request, row, event.cache

    @staticmethod
    def remove(cache: Record, rows: Array, row: int, event: Event, stores: Array) -> None:
        heaps.discard(stores[event.cache].heap, rows, row)

    @staticmethod
    def rescore(cache: Record, rows: Array, row: int, event: Event, stores: Array) -> None:
        cache.requests, cache.requested_bytes, cache.inflation = 0, 0, 0.0
        if event.ghost:
            cache.rescored = True
        else:
            rows[row].value = event.score
            heaps.update(stores[event.cache].heap, rows, row, event.score / event.size)

    @staticmethod
    def expire(cache: Record, rows: Array, row: int, event: Event, stores: Array) -> int:
        ghost = lists.pop_oldest(cache.ghosts, rows) if cache.rescored else NO_ROW
        cache.rescored = ghost != NO_ROW
        return ghost


@checked
def _is_stale(cache: Record, event: Event) -> bool:
    return bool(0 < cache.stale_after < cache.requests and cache.requested_bytes > event.capacity)


@checked
def _per_request(cache: Record, event: Event) -> float:
    return float(max(event.per_request, _STALE_WEIGHT * _is_stale(cache, event)))


@checked
def _observed_benefit(cache: Record, event: Event) -> float:
    """Counts a request, and returns the benefit that it adds, which a vehicle scales by its usage over the mean."""
    cache.requests, cache.requested_bytes = cache.requests + 1, cache.requested_bytes + event.size
    if not cache.correction:
        return 0.0
    benefit = _per_request(cache, event) * event.cost
    usage, mean = (event.use_count, cache.use_count) if event.is_task else (event.use_time_s, cache.use_time)
    if not (cache.is_vehicle and usage > 0):
        return float(benefit)
    mean.total += usage
    mean.count += 1
    return float(benefit * usage * mean.count / mean.total)


@checked
def _choose_victims(cache: Record, rows: Array, row: int, event: Event, heap: Record) -> bool:
    """Moves enough lower-priority copies to `victims` to make room for the new item, or else moves none.

    Returns whether the item then fits.
    """
    needed = event.used + event.size - event.capacity
    if needed > 0 and _is_stale(cache, event):
        cache.inflation = max(cache.inflation, rows[heaps.lowest(heap, rows)].key)
    priority = cache.inflation + rows[row].value / event.size
    # Copies of zero value can always be evicted, oldest first, so before the first scores this is LRU.
    while needed > 0 and rows[heaps.lowest(heap, rows)].key < max(priority, _LEAST_PRIORITY):
        victim = heaps.pop_lowest(heap, rows)
        lists.append(cache.victims, rows, victim)
        needed -= rows[victim].size
    while needed > 0 and cache.victims.oldest:
        heaps.restore(heap, rows, lists.pop_oldest(cache.victims, rows))
    return needed <= 0
