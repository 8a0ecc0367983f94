"""GDSF with its cost term: evicts the item that has saved the least delay and energy for its size, with ageing.

From Cherkasova's paper, as `gdsf` is. Her priority has requests times cost. Ours has the sum of `Event.cost` over those
requests, because what a miss costs differs from one to the next with the radio link.
"""

from cachebench.updaters import ADMIT, Array, Event, Record, heaps
from cachebench_classic.gdsf import Gdsf, count_request


class GdsfCost(Gdsf):
    @staticmethod
    def hit(cache: Record, rows: Array, row: int, event: Event) -> None:
        heaps.update(cache.priorities, rows, row, count_request(cache, rows[row], event.cost))

    @staticmethod
    def miss(cache: Record, rows: Array, row: int, event: Event) -> int:
        rows[row].size = event.size
        rows[row].key = count_request(cache, rows[row], event.cost)
        return ADMIT
