"""The cost of making room in a cache, and which new copies would be worth more than that."""

from functools import cached_property

import numpy as np

from cachebench.arrays import Array
from cachebench.jit import allocating_kernel, as_index, inline, kernel
from cachebench.sorting import first_from, largest, order_by
from cachebench.stages import Observation, Scores


class Room:
    """The value that a cache would lose to take in more bytes, if it evicts the lowest score per byte first."""

    def __init__(self, seen: Observation, scores: Scores, capacity_bytes: Array) -> None:
        self._seen, self._scores, contents = seen, scores, seen.contents
        size_bytes, value = contents.size_bytes.astype(float), scores.of_all(contents)
        order = order_by(contents.cache, value / np.maximum(size_bytes, 1))
        # Each cache has a curve of the value lost against the bytes taken, with a point for its free space and then one
        # for each copy, in eviction order. Cache c has the points from `_first[c]` up to `_first[c + 1]`.
        self._first = _first_copies(seen) + np.arange(len(capacity_bytes) + 1)
        self._curve = _cumulate(self._first, capacity_bytes - seen.used_bytes, order, size_bytes, value)

    def displaced(self, cache: Array, size_bytes: Array) -> Array:
        """The value that each new copy would evict on its own, or infinity if it is larger than its cache."""
        cache, size_bytes = np.broadcast_arrays(cache, size_bytes)
        value = _displaced(self._first, self._curve, cache.astype(np.int64).ravel(), size_bytes.astype(float).ravel())
        return np.maximum(value, 0).reshape(cache.shape)

    def displaced_in_turn(self, cache: Array, size_bytes: Array) -> Array:
        """The value that each new copy would evict, after the earlier ones in the same cache have taken their room."""
        return _displaced_in_turn(self._first, self._curve, cache.astype(np.int64), size_bytes.astype(float))

    def prefetchable(self) -> Array:
        """The rows of the scores whose copy is not held, and could be ordered now."""
        rows = np.flatnonzero(~np.isnan(self._surplus_unless_held))
        return rows.compress(self._can_order(rows))

    def surplus_of(self, rows: Array) -> Array:
        """The value of each of these rows of the scores, minus the value that its copy would evict."""
        scores, size_bytes = self._scores, self._seen.items.size_bytes
        surplus: Array = scores.value[rows] - self.displaced(scores.cache[rows], size_bytes[scores.item[rows]])
        return surplus

    def surplus(self) -> Array:
        """`surplus_of` for every row of the scores, or 0 if it cannot be prefetched. An extra 0 is for the row -1."""
        rows, surplus = self.prefetchable(), np.zeros(len(self._scores) + 1)
        surplus[rows] = self._surplus_unless_held[rows]
        return surplus

    def shortlist(self, count: int) -> tuple[Array, Array]:
        """Returns the `count` prefetchable rows with the most surplus per byte, in order of row, and their surplus.

        There are fewer if fewer have a surplus above 0. A placer that prices only these does a bounded amount of work.
        """
        surplus = self._surplus_unless_held
        rows = np.flatnonzero(surplus > 0)
        per_byte = surplus.take(rows) / np.maximum(self._seen.items.size_bytes.take(self._scores.item.take(rows)), 1)
        # Finding a task's source is slow, so only the best rows are checked, and more if too few of them have one.
        checked = 2 * count
        while True:
            best = largest(per_byte, checked)
            best = best.compress(self._can_order(rows[best]))
            if len(best) >= count or checked >= len(rows):
                rows = rows[best[largest(per_byte[best], count)]]
                return rows, surplus[rows]
            checked *= 4

    @cached_property
    def _surplus_unless_held(self) -> Array:
        """Each row's surplus, or NaN if its copy is held, its cache is absent or it is for any cache."""
        seen, scores = self._seen, self._scores
        present, surplus = np.ones(len(seen.used_bytes) + 1, bool), np.empty(len(scores))
        present[seen.terminals.cache[~seen.terminals.present]] = False
        table = scores.keys, scores.in_order(scores.value), seen.items.size_bytes
        _surpluses(self._first, self._curve, seen.contents.keys, present, *table, surplus)
        return scores.from_order(surplus)

    def _can_order(self, rows: Array) -> Array:
        return self._seen.can_prefetch(self._scores.cache.take(rows), self._scores.item.take(rows))


@allocating_kernel
def _cumulate(first: Array, free_bytes: Array, order: Array, size_bytes: Array, value: Array) -> Array:
    """Returns each point's (bytes, value). Free space is worth 0, so it is used after the copies of negative value."""
    curve = np.empty((first[-1], 2))
    for cache in range(len(free_bytes)):
        taken, lost, copy, has_free = 0.0, 0.0, first[cache] - cache, True
        for point in range(first[cache], first[cache + 1]):
            if has_free and (point + 1 == first[cache + 1] or value[order[copy]] >= 0):
                taken, has_free = taken + free_bytes[cache], False
            else:
                taken, lost, copy = taken + size_bytes[order[copy]], lost + value[order[copy]], copy + 1
            curve[point, 0], curve[point, 1] = taken, lost
    return curve


@inline
def _lost(first: Array, curve: Array, cache: int, size_bytes: float) -> float:
    """Reads a cache's curve at this many bytes. Beyond the capacity, the result is infinity."""
    low, stop = as_index(first[cache]), as_index(first[cache + 1])
    if size_bytes > curve[stop - 1, 0]:
        return np.inf
    # Most new copies displace only the first few, so the search doubles its reach from the start.
    reach = 1
    while low + reach < stop and curve[as_index(low + reach - 1), 0] < size_bytes:
        reach *= 2
    point = low + reach // 2
    point = as_index(point + first_from(curve[point : min(low + reach, stop) - 1, 0], size_bytes))
    taken, lost = (curve[point - 1, 0], curve[point - 1, 1]) if point > low else (0.0, 0.0)
    return float(lost + (curve[point, 1] - lost) * (size_bytes - taken) / max(curve[point, 0] - taken, 1e-300))


@allocating_kernel
def _displaced(first: Array, curve: Array, cache: Array, size_bytes: Array) -> Array:
    value = np.empty(len(cache))
    for k in range(len(cache)):
        value[k] = _lost(first, curve, cache[k], size_bytes[k])
    return value


@allocating_kernel
def _displaced_in_turn(first: Array, curve: Array, cache: Array, size_bytes: Array) -> Array:
    value, taken = np.empty(len(cache)), np.zeros(len(first))
    for k, one in enumerate(cache):
        before, after = _lost(first, curve, one, taken[one]), _lost(first, curve, one, taken[one] + size_bytes[k])
        value[k] = np.inf if after == np.inf else max(after - before, 0.0)
        taken[one] += size_bytes[k]
    return value


@kernel
def _surpluses(
    first: Array, curve: Array, held: Array, present: Array, keys: Array, value: Array, size_bytes: Array, out: Array
) -> None:
    """Walks the sorted keys of the scores and of the contents (`held`) together."""
    copy = 0
    for k in range(len(keys)):
        while copy < len(held) and held[as_index(copy)] < keys[k]:
            copy += 1
        cache, item = keys[k] >> 32, keys[k] & 0xFFFFFFFF
        if cache < 0 or not present[cache] or (copy < len(held) and held[as_index(copy)] == keys[k]):
            out[k] = np.nan
        else:
            out[k] = value[k] - max(_lost(first, curve, as_index(cache), size_bytes[as_index(item)]), 0.0)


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
