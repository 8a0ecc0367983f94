"""SIEVE: a hand sweeps from old to new, spares each item that was hit since it last passed, and evicts the first other.

Survivors keep their place, so new items that are not requested again leave quickly. From Zhang, Yang, Yue, Vigfusson
and Rashmi, "SIEVE is Simpler than LRU: an Efficient Turn-Key Eviction Algorithm for Web Caches", NSDI 2024.
"""

import numpy as np

from cachebench.updaters import Array, Event, Record, checked, lists, record
from cachebench_classic.fifo import Fifo


@checked
def _take_out(cache: Record, rows: Array, row: int) -> None:
    if cache.hand == row:
        cache.hand = rows[row].newer
    lists.unlink(cache.order, rows, row)


class Sieve(Fifo):
    row_type = record(**lists.LINKS, visited=np.bool_)
    cache_type = record(order=lists.LIST, hand=np.int32)

    @staticmethod
    def hit(cache: Record, rows: Array, row: int, event: Event) -> None:
        rows[row].visited = True

    @staticmethod
    def evict(cache: Record, rows: Array, row: int, event: Event) -> int:
        victim: int = cache.hand or cache.order.oldest
        while rows[victim].visited:
            rows[victim].visited = False
            victim = rows[victim].newer or cache.order.oldest
        cache.hand = victim
        _take_out(cache, rows, victim)
        return victim

    @staticmethod
    def remove(cache: Record, rows: Array, row: int, event: Event) -> None:
        _take_out(cache, rows, row)
