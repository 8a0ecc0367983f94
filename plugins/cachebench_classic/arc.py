"""ARC: splits the cache between items seen once (T1) and items seen again (T2), and lets their ghosts move the split.

A request for a ghost of T1 (in B1) or of T2 (in B2) shows which side was too small. From Megiddo and Modha, "ARC: A
Self-Tuning, Low Overhead Replacement Cache", FAST 2003. The paper has equal sizes. For others we behave as libCacheSim
does: lists are measured in bytes, but the split's step is not scaled by size, so it barely moves among large items.
"""

import numpy as np

from cachebench.updaters import ADMIT, Array, CompiledUpdater, Event, Record, as_ghost, checked, lists, record

# A ghost that `evict` has discarded waits in FORGOTTEN until `expire` returns it to the engine.
T1, T2, B1, B2, FORGOTTEN = range(5)


@checked
def _replace(cache: Record, rows: Array) -> int:
    t1, t2 = cache.queues[T1].size, cache.queues[T2].size
    if t2 == 0 or t1 > cache.t1_target or (t1 > 0 and t1 == cache.t1_target and cache.after_b2):
        return as_ghost(lists.move_oldest(cache.queues, rows, T1, B1))
    return as_ghost(lists.move_oldest(cache.queues, rows, T2, B2))


class Arc(CompiledUpdater):
    row_type = record(**lists.SEGMENT_LINKS)
    cache_type = record(queues=lists.segments(5), t1_target=np.float64, after_b2=np.bool_)

    @staticmethod
    def hit(cache: Record, rows: Array, row: int, event: Event) -> None:
        cache.after_b2 = False
        lists.move(cache.queues, rows, row, T2)

    @staticmethod
    def miss(cache: Record, rows: Array, row: int, event: Event) -> int:
        if event.ghost:
            b1, b2 = cache.queues[B1].size, cache.queues[B2].size
            cache.after_b2 = rows[row].segment == B2
            step = -max(b1 / b2, 1.0) if cache.after_b2 else max(b2 / b1, 1.0)
            cache.t1_target = min(max(cache.t1_target + step, 0.0), event.capacity)
            lists.leave(cache.queues, rows, row)
        return ADMIT

    @staticmethod
    def evict(cache: Record, rows: Array, row: int, event: Event) -> int:
        queues = cache.queues
        if not event.ghost:
            if queues[T1].size + queues[B1].size + event.size > event.capacity:
                if not lists.move_oldest(queues, rows, B1, FORGOTTEN):
                    return lists.take_oldest(queues, rows, T1)
            elif event.used + queues[B1].size + queues[B2].size >= 2 * event.capacity:
                lists.move_oldest(queues, rows, B2, FORGOTTEN)
        return _replace(cache, rows)

    @staticmethod
    def insert(cache: Record, rows: Array, row: int, event: Event) -> None:
        if event.ghost:
            cache.after_b2 = False
        lists.enter(cache.queues, rows, row, T2 if event.ghost else T1, event.size)

    @staticmethod
    def remove(cache: Record, rows: Array, row: int, event: Event) -> None:
        lists.leave(cache.queues, rows, row)

    @staticmethod
    def expire(cache: Record, rows: Array, row: int, event: Event) -> int:
        return lists.take_oldest(cache.queues, rows, FORGOTTEN)
