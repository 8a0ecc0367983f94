"""GDSF: evicts the item with the fewest requests for its size, above a floor that rises so that idle items age out.

From Cherkasova, "Improving WWW Proxies Performance with Greedy-Dual-Size-Frequency Caching Policy", HP Labs, 1998, with
one cost for all items; `gdsf_cost` has the paper's cost term. The newcomer competes with the residents, so it can be
its own victim.
"""

import numpy as np

from cachebench.updaters import ADMIT, Array, CompiledUpdater, Event, Record, checked, heaps, record

# Any scale gives the same policy but for rounding. This one rounds as libCacheSim does, so that ties fall alike.
_SCALE = 1e6


@checked
def count_request(cache: Record, entry: Record, cost: float) -> float:
    """Adds a request's cost to the item's total, and returns the item's new priority."""
    entry.total_cost += cost
    return float(cache.floor + entry.total_cost * _SCALE / entry.size)


class Gdsf(CompiledUpdater):
    row_type = record(total_cost=np.float64, size=np.int64, **heaps.HEAP_LINKS)
    cache_type = record(priorities=heaps.HEAP, floor=np.float64)

    @staticmethod
    def hit(cache: Record, rows: Array, row: int, event: Event) -> None:
        heaps.update(cache.priorities, rows, row, count_request(cache, rows[row], 1.0))

    @staticmethod
    def miss(cache: Record, rows: Array, row: int, event: Event) -> int:
        # The priority is fixed now, before evictions raise the floor.
        rows[row].size = event.size
        rows[row].key = count_request(cache, rows[row], 1.0)
        return ADMIT

    @staticmethod
    def evict(cache: Record, rows: Array, row: int, event: Event) -> int:
        victim = heaps.pop_unless_lower(cache.priorities, rows, row)
        cache.floor = rows[victim].key
        return victim

    @staticmethod
    def insert(cache: Record, rows: Array, row: int, event: Event) -> None:
        heaps.push(cache.priorities, rows, row, rows[row].key)

    @staticmethod
    def remove(cache: Record, rows: Array, row: int, event: Event) -> None:
        heaps.discard(cache.priorities, rows, row)
