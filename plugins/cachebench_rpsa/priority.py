"""The updater `priority`, claim 2: a queue in ascending order of score, and then of first caching time.

A newcomer replaces the head only if its score is strictly higher. Where it needs the room of several, it must beat
each of them, or nothing changes. A prefetch is admitted, because its placer has already weighed it and paid.
Until the next plan, a request raises its item's score to at least the scorer's `per_request`.
"""

import numpy as np

from cachebench.updaters import ADMIT, DECLINE, NO_ROW, Array, CompiledUpdater, Event, Record, checked, heaps, record
from cachebench_rpsa.settings import PrioritySettings


class Priority(CompiledUpdater):
    settings: PrioritySettings
    row_type = record(**heaps.HEAP_LINKS, size=np.int64, popped=np.int32)
    cache_type = record(queue=heaps.HEAP, unscored=np.int64, rescore=np.bool_, per_byte=np.bool_)

    def start(self, cache: Record, number: int) -> None:
        cache.rescore, cache.per_byte = self.settings.rescore, self.settings.per_byte

    @staticmethod
    def hit(cache: Record, rows: Array, row: int, event: Event) -> None:
        fresh = _key(cache, rows[row], event.per_request)
        if cache.rescore and fresh > rows[row].key:
            # Unlike `heaps.update`, this keeps the row's first caching time.
            heaps.discard(cache.queue, rows, row)
            rows[row].key = fresh
            heaps.restore(cache.queue, rows, row)

    @staticmethod
    def miss(cache: Record, rows: Array, row: int, event: Event) -> int:
        rows[row].size = event.size
        rows[row].key = _key(cache, rows[row], event.score if event.prefetch else max(event.score, event.per_request))
        needed = event.used + event.size - event.capacity
        return ADMIT if event.prefetch or _bytes_below(cache, rows, rows[row].key, needed) >= needed else DECLINE

    @staticmethod
    def evict(cache: Record, rows: Array, row: int, event: Event) -> int:
        return heaps.pop_lowest(cache.queue, rows)

    @staticmethod
    def insert(cache: Record, rows: Array, row: int, event: Event) -> None:
        heaps.push(cache.queue, rows, row, rows[row].key)

    @staticmethod
    def remove(cache: Record, rows: Array, row: int, event: Event) -> None:
        heaps.discard(cache.queue, rows, row)

    @staticmethod
    def rescore(cache: Record, rows: Array, row: int, event: Event) -> None:
        """Rebuilds the queue as each copy gets this call in turn, which is quicker than moving each one.

        `unscored` is the size of the copies still to come, so 0 means that a new round begins.
        """
        if cache.rescore:
            if not cache.unscored:
                cache.queue.root, cache.unscored = NO_ROW, event.used
            cache.unscored -= event.size
            rows[row].key = _key(cache, rows[row], event.score)
            heaps.restore(cache.queue, rows, row)


@checked
def _key(cache: Record, entry: Record, score: float) -> float:
    return float(score / entry.size if cache.per_byte else score)


@checked
def _bytes_below(cache: Record, rows: Array, key: float, enough: int) -> int:
    """The size of the copies strictly below `key`, counted from the head until there is enough."""
    found, popped = 0, 0
    while found < enough and cache.queue.root and rows[heaps.lowest(cache.queue, rows)].key < key:
        head = heaps.pop_lowest(cache.queue, rows)
        rows[head].popped, popped = popped, head
        found += rows[head].size
    while popped:
        heaps.restore(cache.queue, rows, popped)
        popped = rows[popped].popped
    return found
