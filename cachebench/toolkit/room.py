"""The cost of making room in a cache, and which new copies would be worth more than that."""

from itertools import pairwise

import numpy as np

from cachebench.arrays import CHUNK, Array, chunks, split_keys
from cachebench.sorting import order_by, positions
from cachebench.stages import ANY_CACHE, Observation, Scores


class Room:
    """The value that a cache would lose to take in more bytes, if it evicts the lowest score per byte first."""

    def __init__(self, seen: Observation, scores: Scores, capacity_bytes: Array) -> None:
        self._seen, self._scores, self._capacity = seen, scores, capacity_bytes.astype(float)
        contents, caches = seen.contents, np.arange(len(capacity_bytes) + 1)
        # `_bytes` and `_value` are cumulative sums over all copies, cache by cache and in eviction order, so that
        # `np.interp` gives the value of any range of bytes. Free space counts as a copy of zero value.
        self._bytes, self._value = (np.zeros(len(contents) + len(caches)) for _ in range(2))
        first, free_bytes = _first_copies(seen), capacity_bytes - seen.used_bytes
        cuts = [0, *np.flatnonzero(np.diff(first[:-1] // CHUNK)) + 1, len(capacity_bytes)]
        for low, high in pairwise(cuts):
            row = contents.rows_at(np.arange(first[low], first[high]))
            cache, item = split_keys(contents.keys[first[low] : first[high]])
            size = np.concatenate([free_bytes[low:high], contents.size_bytes.take(row)], dtype=float)
            value = np.concatenate([np.zeros(high - low), scores.of(cache, item)])
            cache, row = np.concatenate([caches[low:high], cache]), np.concatenate([np.full(high - low, -1), row])
            order = order_by(cache, value / np.maximum(size, 1), row)
            line = slice(1 + low + first[low], 1 + high + first[high])
            self._bytes[line], self._value[line] = size.take(order), value.take(order)
        for column in self._bytes, self._value:
            column.cumsum(out=column)
        self._start = self._capacity.cumsum() - self._capacity
        self._start_value = np.interp(self._start, self._bytes, self._value)

    def displaced(self, cache: Array, size_bytes: Array) -> Array:
        """The value that each new copy would evict on its own, or infinity if it is larger than its cache."""
        value = np.interp(self._start[cache] + size_bytes, self._bytes, self._value) - self._start_value[cache]
        return np.where(size_bytes <= self._capacity[cache], np.maximum(value, 0), np.inf)

    def displaced_in_turn(self, cache: Array, size_bytes: Array) -> Array:
        """The value that each new copy would evict, after the earlier ones in the same cache have taken their room."""
        order = np.argsort(cache, kind="stable")
        running = size_bytes[order].cumsum() - size_bytes[order]
        before = np.empty_like(running)
        before[order] = running - running[np.searchsorted(cache[order], cache[order])]
        start, stop = (
            np.interp(self._start[cache] + at, self._bytes, self._value) for at in (before, before + size_bytes)
        )
        return np.where(before + size_bytes <= self._capacity[cache], np.maximum(stop - start, 0), np.inf)

    def prefetchable(self) -> Array:
        """The rows of the scores whose copy is not held, and could be ordered now."""
        seen, scores = self._seen, self._scores
        # The extra element of `wanted` absorbs the row -1, and that of `reachable` stands for ANY_CACHE.
        wanted, reachable = np.ones(len(scores) + 1, bool), np.ones(len(self._capacity) + 1, bool)
        for part in chunks(len(seen.contents)):
            wanted[scores.rows_at(positions(scores.keys, seen.contents.keys[part]))] = False
        reachable[seen.terminals.cache[~seen.terminals.present]] = reachable[ANY_CACHE] = False
        rows = np.flatnonzero(wanted[:-1])
        rows = rows.compress(reachable[scores.cache[rows]])
        return rows.compress(seen.can_prefetch(scores.cache[rows], scores.item[rows]))

    def surplus_of(self, rows: Array) -> Array:
        """The value of each of these rows of the scores, minus the value that its copy would evict."""
        scores, size_bytes = self._scores, self._seen.items.size_bytes
        surplus: Array = scores.value[rows] - self.displaced(scores.cache[rows], size_bytes[scores.item[rows]])
        return surplus

    def surplus(self) -> Array:
        """`surplus_of` for every row of the scores, or 0 if it cannot be prefetched. An extra 0 is for the row -1."""
        rows, surplus = self.prefetchable(), np.zeros(len(self._scores) + 1)
        surplus[rows] = self.surplus_of(rows)
        return surplus


def _first_copies(seen: Observation) -> Array:
    """(caches + 1,): where each cache's copies begin among the contents' keys."""
    return np.searchsorted(seen.contents.keys, np.arange(len(seen.used_bytes) + 1) << 32)


def enough_candidates(seen: Observation, least: int) -> int:
    """How many popular items to forecast: `least`, or twice what the fullest cache holds if that is more."""
    return max(least, 2 * int(np.diff(_first_copies(seen)).max()))


def affordable(cache: Array, size_bytes: Array, allowance_bytes: float, capacity_bytes: Array) -> Array:
    """Which copies can be ordered, taking them in turn while the allowance and each cache's capacity last."""
    room, taken = capacity_bytes.tolist(), np.zeros(len(cache), bool)
    for k, (where, size) in enumerate(zip(cache.tolist(), size_bytes.tolist(), strict=True)):
        if size <= allowance_bytes and size <= room[where]:
            allowance_bytes, room[where], taken[k] = allowance_bytes - size, room[where] - size, True
    return taken
