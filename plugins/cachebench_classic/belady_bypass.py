"""Belady with bypass: the newcomer is turned away if its next use is further off than every resident's.

No policy has more hits with one cache, equal sizes and no prefetching. Otherwise it bounds nothing.
"""

from cachebench.updaters import Array, Event, Record
from cachebench_classic.belady import Belady, furthest, unschedule


class BeladyBypass(Belady):
    @staticmethod
    def evict(cache: Record, rows: Array, row: int, event: Event, table: Array) -> int:
        victim = furthest(cache, table)
        return row if rows[row].position > rows[victim].position else unschedule(cache, rows, victim, table)
