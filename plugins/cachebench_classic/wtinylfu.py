"""W-TinyLFU: new items pass through a small LRU window, then must beat the main cache's victim in recent requests.

The main cache is a segmented LRU, and counts are halved periodically. From Einziger, Friedman and Manes, "TinyLFU: A
Highly Efficient Cache Admission Policy", arXiv:1512.00727. Departures:

- Counts are exact and kept in ghosts, since a sketch must be sized in advance and a capacity in bytes does not say how
  many items it will hold. So there is no doorkeeper, which only saves the sketch's space.
- The window always takes the newcomer, however large, so that small caches work.
- Where an item needs the room of several, it must beat their counts together.
- A victim that wins goes to the back of probation, or one high count would bar every newcomer until the next halving.
"""

import numpy as np

from cachebench.updaters import ADMIT, Array, CompiledUpdater, Event, Record, as_ghost, checked, lists, record

# A ghost whose count has fallen to 0 waits in FORGOTTEN until `expire` returns it to the engine.
WINDOW, PROBATION, PROTECTED, GHOSTS, FORGOTTEN = range(5)
# This bounds the work of one admission test, in which a huge item could otherwise be compared with the whole cache.
_MOST_VICTIMS_WEIGHED = 32


@checked
def _halve_counts(cache: Record, rows: Array) -> None:
    """Halves every count. There are at most about as many rows as requests in a sample, so this is amortised O(1)."""
    for segment in range(FORGOTTEN):
        following = cache.queues[segment].oldest
        while following:
            row, following = following, rows[following].newer
            rows[row].count >>= 1
            if segment == GHOSTS and not rows[row].count:
                lists.move(cache.queues, rows, row, FORGOTTEN)


@checked
def _count_request(cache: Record, rows: Array, row: int) -> None:
    if cache.sampled >= cache.sample_factor * max(cache.residents, 1):
        cache.sampled >>= 1
        _halve_counts(cache, rows)
    cache.sampled += 1
    rows[row].count = min(rows[row].count + 1, cache.max_count)


@checked
def _beats_victims(queues: Array, rows: Array, candidate: int, needed: int) -> bool:
    """Whether the candidate's count exceeds the total count of the main cache's victims that would free `needed`."""
    lead, victim = rows[candidate].count, queues[PROBATION].oldest or queues[PROTECTED].oldest
    for _ in range(_MOST_VICTIMS_WEIGHED):
        if needed <= 0 or lead <= 0:
            break
        entry = rows[victim]
        lead, needed = lead - entry.count, needed - entry.size
        victim = entry.newer or queues[PROTECTED].oldest
    return bool(lead > 0)


@checked
def _choose_victim(cache: Record, rows: Array, main_quota: int) -> int:
    queues = cache.queues
    room = main_quota - queues[PROBATION].size - queues[PROTECTED].size
    # The newcomer does not fit, so while the main cache is within its quota the window has an item to pass on.
    while room >= 0:
        candidate: int = queues[WINDOW].oldest
        size = rows[candidate].size
        if size > room and (size > main_quota or not _beats_victims(queues, rows, candidate, size - room)):
            if cache.renew_winner:
                lists.move_oldest(queues, rows, PROBATION, PROBATION)
            return candidate
        # The candidate's victims must be ahead of it in probation, so that they are evicted first.
        while queues[PROBATION].size < size - room:
            lists.move_oldest(queues, rows, PROTECTED, PROBATION)
        lists.move(queues, rows, candidate, PROBATION)
        room -= size
    return int(queues[PROBATION].oldest or queues[PROTECTED].oldest)


class WTinyLfu(CompiledUpdater):
    row_type = record(**lists.SEGMENT_LINKS, count=np.int16)
    cache_type = record(
        queues=lists.segments(5),
        **dict.fromkeys(("window_quota", "protected_quota", "sample_factor", "max_count"), np.int64),
        residents=np.int64,
        sampled=np.int64,
        renew_winner=np.bool_,
    )

    def start(self, cache: Record, number: int) -> None:
        settings, capacity = self.settings, self.setup.capacity(number)
        cache.window_quota = int(settings.window_share * capacity)
        cache.protected_quota = int(settings.protected_share * (capacity - max(cache.window_quota, 1)))
        cache.sample_factor, cache.max_count = settings.sample_factor, settings.max_count
        cache.renew_winner = settings.renew_winner

    @staticmethod
    def hit(cache: Record, rows: Array, row: int, event: Event) -> None:
        _count_request(cache, rows, row)
        lists.move(cache.queues, rows, row, WINDOW if rows[row].segment == WINDOW else PROTECTED)
        while cache.queues[PROTECTED].size > cache.protected_quota:
            lists.move_oldest(cache.queues, rows, PROTECTED, PROBATION)

    @staticmethod
    def miss(cache: Record, rows: Array, row: int, event: Event) -> int:
        _count_request(cache, rows, row)
        if event.ghost:
            lists.leave(cache.queues, rows, row)
        return ADMIT

    @staticmethod
    def evict(cache: Record, rows: Array, row: int, event: Event) -> int:
        victim = _choose_victim(cache, rows, event.capacity - max(cache.window_quota, event.size))
        cache.residents -= 1
        lists.move(cache.queues, rows, victim, GHOSTS if rows[victim].count else FORGOTTEN)
        return as_ghost(victim)

    @staticmethod
    def insert(cache: Record, rows: Array, row: int, event: Event) -> None:
        # The cache has room for the items that leave the window here, so they need no admission test.
        while cache.queues[WINDOW].size > max(cache.window_quota - event.size, 0):
            lists.move_oldest(cache.queues, rows, WINDOW, PROBATION)
        cache.residents += 1
        lists.enter(cache.queues, rows, row, WINDOW, event.size)

    @staticmethod
    def remove(cache: Record, rows: Array, row: int, event: Event) -> None:
        cache.residents -= 1
        lists.leave(cache.queues, rows, row)

    @staticmethod
    def expire(cache: Record, rows: Array, row: int, event: Event) -> int:
        return lists.take_oldest(cache.queues, rows, FORGOTTEN)
