"""Belady: evicts the item whose next use is furthest away. The newcomer is always admitted, and size plays no part.

From Belady, "A Study of Replacement Algorithms for a Virtual-Storage Computer", IBM Systems Journal, 1966. With several
caches, a use is a request from the cache's own audience: everyone in an edge node's cell, or a vehicle's riders. It
bounds nothing where sizes differ, there are several caches or a policy prefetches.
"""

from typing import Any

import numpy as np

from cachebench.arrays import read_only
from cachebench.jit import as_index, kernel, prefetch, prefetch_for_write
from cachebench.stages import Setup
from cachebench.updaters import ADMIT, NO_ROW, Array, CompiledUpdater, Event, Record, checked, lists, record
from cachebench_classic import bit_tree

NEVER = 2**32 - 1
# A cache's table has four parts, which read its cells in their own ways.
# 1. A cell for each use, in order: the place of the item's `following` use, and the row that is `waiting` for this one.
# 2. A bit tree in `word`, of the places that have been waited for.
# 3. Each `item` that the audience ever requests, by number, with a `following` use that may have passed.
# 4. The number of each use's `request`, unless the audience makes them all.
CELL = np.dtype(
    {
        "names": ["following", "waiting", "item", "word", "request"],
        "formats": [np.uint32, np.int32, np.int32, np.int64, np.int64],
        "offsets": [0, 4, 4, 0, 0],
    },
    align=True,
)
_AHEAD = 24


@checked
def _request_of(cache: Record, table: Array, place: int) -> int:
    return place if cache.everyone else table[cache.items_stop + place].request


@checked
def _wait(cache: Record, rows: Array, row: int, table: Array) -> None:
    place = rows[row].place
    if place == NEVER:
        lists.append(cache.finished, rows, row)
    else:
        table[place].waiting = row
        bit_tree.add(cache.tree, table, place)


@checked
def stop_waiting(cache: Record, rows: Array, row: int, table: Array) -> int:
    place = rows[row].place
    if place == NEVER:
        lists.unlink(cache.finished, rows, row)
    else:
        table[place].waiting = NO_ROW
        bit_tree.discard(cache.tree, table, place)
    return row


@checked
def furthest(cache: Record, table: Array) -> int:
    """A place that has passed stays in the tree, but is never its highest."""
    return as_index(cache.finished.oldest or table[bit_tree.highest(cache.tree, table)].waiting)


@checked
def _catch_up(cache: Record, rows: Array, table: Array, request: int) -> None:
    """Passes each use up to this request, and makes its item wait for the following one.

    Hits cannot be relied on for this, because the cache never hears of a use that is answered elsewhere.
    """
    while cache.passed < cache.uses and _request_of(cache, table, cache.passed) <= request:
        place = as_index(cache.passed)
        prefetch_for_write(table, min(table[min(place + _AHEAD, cache.uses - 1)].following, cache.uses))
        cache.passed, row = place + 1, as_index(table[place].waiting)
        if row:
            rows[row].place = table[place].following
            _wait(cache, rows, row, table)


@checked
def _next_use(cache: Record, table: Array, event: Event) -> int:
    if not event.prefetch and cache.passed and _request_of(cache, table, cache.passed - 1) == event.request:
        return as_index(table[as_index(cache.passed - 1)].following)
    low, high = cache.items_start, cache.items_stop
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if table[middle].item < event.item else (low, middle)
    if low == cache.items_stop or table[low].item != event.item:
        return NEVER
    while table[low].following < cache.passed:
        table[low].following = table[table[low].following].following
    return as_index(table[low].following)


@kernel
def _deal(audience: Array, free: Array, requests: Array) -> None:
    """Adds each request to its cache's part of `requests`, at the place that `free` holds."""
    for request in range(len(audience)):
        if audience[request] >= 0:
            requests[free[audience[request]]] = request
            free[audience[request]] += 1


@kernel
def _link(item: Array, soonest: Array, table: Array) -> None:
    """Leaves each item's first use in `soonest`, which held NEVER."""
    for place in range(len(item) - 1, -1, -1):
        place = as_index(place)
        prefetch(soonest, item[max(place - _AHEAD, 0)])
        table[place].following, soonest[as_index(item[place])] = soonest[as_index(item[place])], place


class Belady(CompiledUpdater):
    row_type = record(place=np.int64, **lists.LINKS)
    cache_type = record(
        tree=bit_tree.TREE,
        finished=lists.LIST,  # the rows that will never be used again
        passed=np.int64,
        uses=np.int64,
        items_start=np.int64,
        items_stop=np.int64,
        everyone=np.bool_,
    )
    table_type = CELL

    def __init__(self, settings: Any, setup: Setup) -> None:
        super().__init__(settings, setup)
        assert setup.future
        self._item, self._soonest = setup.future.item, np.full(len(setup.future.item_ids), NEVER, np.uint32)
        self._requests = None if setup.caches == 1 else _by_cache(setup.future.cell, setup.future.vehicle, setup.caches)

    def start(self, cache: Record, number: int) -> Array:
        requests = np.zeros(0, np.uint32) if self._requests is None else self._requests[number]
        item = self._item if self._requests is None else read_only(self._item[requests])
        items = np.arange(len(self._soonest)) if self._requests is None else np.unique(item)
        cache.everyone, cache.uses = self._requests is None, len(item)
        cache.items_start = bit_tree.lay_out(cache.tree, len(item), start=len(item))
        cache.items_stop = cache.items_start + len(items)
        table = np.zeros(cache.items_stop + len(requests), CELL)
        _link(item, self._soonest, table)
        listed = table[cache.items_start : cache.items_stop]
        listed["item"], listed["following"] = items, self._soonest[items]
        self._soonest[items] = NEVER
        table["request"][cache.items_stop :] = requests
        return table

    @staticmethod
    def hit(cache: Record, rows: Array, row: int, event: Event, table: Array) -> None:
        _catch_up(cache, rows, table, event.request)

    @staticmethod
    def miss(cache: Record, rows: Array, row: int, event: Event, table: Array) -> int:
        # For a prefetch, `event.request` is still the number of the last request served.
        _catch_up(cache, rows, table, event.request)
        rows[row].place = _next_use(cache, table, event)
        return ADMIT

    @staticmethod
    def evict(cache: Record, rows: Array, row: int, event: Event, table: Array) -> int:
        return stop_waiting(cache, rows, furthest(cache, table), table)

    @staticmethod
    def insert(cache: Record, rows: Array, row: int, event: Event, table: Array) -> None:
        _wait(cache, rows, row, table)

    @staticmethod
    def remove(cache: Record, rows: Array, row: int, event: Event, table: Array) -> None:
        stop_waiting(cache, rows, row, table)


def _by_cache(cell: Array, vehicle: Array, caches: int) -> list[Array]:
    """The numbers of each audience's requests."""
    counts = (np.bincount(cell + 1, minlength=caches + 1) + np.bincount(vehicle + 1, minlength=caches + 1))[1:]
    ends = np.cumsum(counts)
    requests, free = np.empty(ends[-1], np.uint32), ends - counts
    for audience in (cell, vehicle):
        _deal(audience, free, requests)
    return np.split(requests, ends[:-1])
