"""S3-FIFO: a small queue filters out items that are not requested again, before they can enter the main queue.

Its victims stay as ghosts, which go straight to the main queue if they return. From Yang, Zhang, Qiu, Yue and Vinayak,
"FIFO Queues Are All You Need for Cache Eviction", SOSP 2023. We behave as libCacheSim does, except that an item as
large as the small queue or larger is admitted like any other, so that small caches work.
"""

import numpy as np

from cachebench.updaters import ADMIT, NO_ROW, Array, CompiledUpdater, Event, Record, as_ghost, checked, lists, record

SMALL, MAIN, GHOSTS = range(3)
_MOST_HITS = 3


@checked
def _evict_small(cache: Record, rows: Array) -> int:
    """Evicts from the small queue, or returns NO_ROW if all its items are promoted to the main queue."""
    while cache.queues[SMALL].oldest:
        row = cache.queues[SMALL].oldest
        if rows[row].hits >= cache.promotion_hits:
            rows[row].hits = 0
            lists.move(cache.queues, rows, row, MAIN)
        elif rows[row].size > cache.ghost_quota:
            # This item's ghost would push out all the others, and then itself.
            return lists.take_oldest(cache.queues, rows, SMALL)
        else:
            return as_ghost(lists.move_oldest(cache.queues, rows, SMALL, GHOSTS))
    return NO_ROW


@checked
def _evict_main(cache: Record, rows: Array) -> int:
    while rows[cache.queues[MAIN].oldest].hits:
        rows[lists.move_oldest(cache.queues, rows, MAIN, MAIN)].hits -= 1
    return lists.take_oldest(cache.queues, rows, MAIN)


class S3Fifo(CompiledUpdater):
    row_type = record(**lists.SEGMENT_LINKS, hits=np.int8)
    cache_type = record(
        queues=lists.segments(3),
        small_quota=np.int64,
        ghost_quota=np.int64,
        promotion_hits=np.int8,
        has_evicted=np.bool_,
    )

    def start(self, cache: Record, number: int) -> None:
        cache.small_quota = int(self.settings.small_share * self.setup.capacity(number))
        cache.ghost_quota = int(self.settings.ghost_share * self.setup.capacity(number))
        cache.promotion_hits = self.settings.promotion_hits

    @staticmethod
    def hit(cache: Record, rows: Array, row: int, event: Event) -> None:
        rows[row].hits = min(rows[row].hits + 1, _MOST_HITS)

    @staticmethod
    def miss(cache: Record, rows: Array, row: int, event: Event) -> int:
        if event.ghost:
            rows[row].hits = 0
            lists.leave(cache.queues, rows, row)
        return ADMIT

    @staticmethod
    def evict(cache: Record, rows: Array, row: int, event: Event) -> int:
        cache.has_evicted = True
        main_fits = cache.queues[MAIN].size <= event.capacity - cache.small_quota
        victim = _evict_small(cache, rows) if main_fits else NO_ROW
        return victim or _evict_main(cache, rows)

    @staticmethod
    def insert(cache: Record, rows: Array, row: int, event: Event) -> None:
        filling_main = not cache.has_evicted and cache.queues[SMALL].size >= cache.small_quota
        lists.enter(cache.queues, rows, row, MAIN if event.ghost or filling_main else SMALL, event.size)

    @staticmethod
    def remove(cache: Record, rows: Array, row: int, event: Event) -> None:
        lists.leave(cache.queues, rows, row)

    @staticmethod
    def expire(cache: Record, rows: Array, row: int, event: Event) -> int:
        too_many = cache.queues[GHOSTS].size > cache.ghost_quota
        return lists.take_oldest(cache.queues, rows, GHOSTS) if too_many else NO_ROW
