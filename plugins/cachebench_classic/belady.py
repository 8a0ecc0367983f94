"""Belady: evicts the item whose next use is furthest away. The newcomer is always admitted, and size plays no part.

From Belady, "A Study of Replacement Algorithms for a Virtual-Storage Computer", IBM Systems Journal, 1966. With several
caches, a use is a request from the cache's own audience: everyone in an edge node's cell, or a vehicle's riders. It
bounds nothing where sizes differ, there are several caches or a policy prefetches.
"""

from typing import Any

import numpy as np

from cachebench.jit import kernel, natural, prefetch
from cachebench.stages import Setup
from cachebench.updaters import ADMIT, NO_ROW, Array, CompiledUpdater, Event, Record, checked, heaps, record

NEVER = 2**32 - 1
# A cache's table is two lists side by side, each ending in an entry that is never used. A row's key is minus the number
# of its item's next request.
USE = record(
    # The audience's requests, in order.
    request=np.uint32,
    following=np.uint32,  # the next request for the same item
    member=np.uint32,  # the item's place in the other list
    # The items that the audience ever requests, by number.
    item=np.int32,
    upcoming=np.uint32,
    resident=np.int32,
)
_AHEAD = 16


@checked
def _catch_up(cache: Record, rows: Array, uses: Array, request: int) -> None:
    """Passes each use up to this request, and makes its item wait for the following one.

    Hits cannot be relied on for this, because the cache never hears of a use that is answered elsewhere.
    """
    while uses[cache.passed].request <= request:
        prefetch(uses, uses[min(cache.passed + _AHEAD, len(uses) - 1)].member)
        use = uses[cache.passed]
        cache.passed += 1
        member = uses[use.member]
        member.upcoming = use.following
        if member.resident and use.following > request:
            heaps.update(cache.furthest, rows, member.resident, -float(use.following))


@checked
def _find_member(cache: Record, uses: Array, item: int) -> int:
    if cache.passed and uses[uses[cache.passed - 1].member].item == item:
        return int(uses[cache.passed - 1].member)
    low, high = 0, cache.members
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if uses[middle].item < item else (low, middle)
    return int(low if uses[low].item == item else cache.members)


@checked
def stop_waiting(rows: Array, row: int, uses: Array) -> int:
    uses[rows[row].member].resident = NO_ROW
    return row


@kernel
def _deal(audience: Array, free: Array, requests: Array) -> None:
    """Adds each request to its cache's part of `requests`, at the place that `free` holds."""
    for request in range(len(audience)):
        if audience[request] >= 0:
            requests[free[audience[request]]] = request
            free[audience[request]] += 1


@kernel
def _link(requests: Array, item: Array, member_of: Array, upcoming: Array, uses: Array) -> None:
    for place in range(len(requests) - 1, -1, -1):
        use, request = uses[natural(place)], requests[natural(place)]
        member = member_of[natural(item[request])]
        use.request, use.member, use.following, upcoming[member] = request, member, upcoming[member], request


class Belady(CompiledUpdater):
    row_type = record(**heaps.HEAP_LINKS, member=np.uint32)
    cache_type = record(furthest=heaps.HEAP, passed=np.int64, members=np.int64)
    table_type = USE

    def __init__(self, settings: Any, setup: Setup) -> None:
        super().__init__(settings, setup)
        assert setup.future
        self._item, self._member_of = setup.future.item, np.zeros(len(setup.future.item_ids), np.uint32)
        if setup.caches == 1:
            self._requests = [np.arange(len(self._item), dtype=np.uint32)]
            return
        audiences = setup.future.cell, setup.future.vehicle
        counts = sum(np.bincount(audience + 1, minlength=setup.caches + 1) for audience in audiences)[1:]  # type: ignore[index]
        ends = np.cumsum(counts)
        requests, free = np.empty(ends[-1], np.uint32), ends - counts
        for audience in audiences:
            _deal(audience, free, requests)
        self._requests = np.split(requests, ends[:-1])

    def start(self, cache: Record, number: int) -> Array:
        requests = self._requests[number]
        everyone = len(requests) == len(self._item)
        items = np.arange(self._item.max() + 1) if everyone else np.unique(self._item[requests])
        self._member_of[items] = np.arange(len(items))
        uses, upcoming = np.zeros(max(len(requests), len(items)) + 1, USE), np.full(len(items) + 1, NEVER, np.uint32)
        _link(requests, self._item, self._member_of, upcoming, uses)
        uses["request"][len(requests)], cache.members = NEVER, len(items)
        uses["item"][: len(upcoming)], uses["upcoming"][: len(upcoming)] = np.append(items, -1), upcoming
        return uses

    @staticmethod
    def miss(cache: Record, rows: Array, row: int, event: Event, uses: Array) -> int:
        # For a prefetch, `event.request` is still the number of the last request served.
        _catch_up(cache, rows, uses, event.request)
        rows[row].member = _find_member(cache, uses, event.item)
        rows[row].key = -float(uses[rows[row].member].upcoming)
        return ADMIT

    @staticmethod
    def evict(cache: Record, rows: Array, row: int, event: Event, uses: Array) -> int:
        return stop_waiting(rows, heaps.pop_lowest(cache.furthest, rows), uses)

    @staticmethod
    def insert(cache: Record, rows: Array, row: int, event: Event, uses: Array) -> None:
        uses[rows[row].member].resident = row
        heaps.push(cache.furthest, rows, row, rows[row].key)

    @staticmethod
    def remove(cache: Record, rows: Array, row: int, event: Event, uses: Array) -> None:
        heaps.discard(cache.furthest, rows, stop_waiting(rows, row, uses))
