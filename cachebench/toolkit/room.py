"""What it costs to make room in a cache, and which copies would be worth more than that."""

import numpy as np

from cachebench.arrays import Array
from cachebench.stages import Observation, Scores


class Room:
    """The value of what a cache would have to give up, lowest a byte first, to take in more."""

    def __init__(self, seen: Observation, scores: Scores, capacity_bytes: Array) -> None:
        self._seen, self._scores = seen, scores
        contents, self._capacity = seen.contents, capacity_bytes.astype(float)
        cache = np.concatenate([np.arange(len(capacity_bytes)), contents.cache])
        size = np.concatenate([capacity_bytes - seen.used_bytes, contents.size_bytes]).astype(float)
        value = np.concatenate([np.zeros(len(capacity_bytes)), scores.of(contents.cache, contents.item)])
        # With free space as a worthless copy, the caches lie end to end along one line of bytes.
        order = np.lexsort((value / np.maximum(size, 1), cache))
        self._bytes, self._value = (np.append(0, column[order].cumsum()) for column in (size, value))
        self._start = self._capacity.cumsum() - self._capacity

    def displaced(self, cache: Array, size_bytes: Array) -> Array:
        start, stop = (np.interp(self._start[cache] + more, self._bytes, self._value) for more in (0, size_bytes))
        return np.where(size_bytes <= self._capacity[cache], np.maximum(stop - start, 0), np.inf)

    def displaced_in_turn(self, cache: Array, size_bytes: Array) -> Array:
        """By each of these copies, once those before it in the same cache have taken their room."""
        order = np.argsort(cache, kind="stable")
        running = size_bytes[order].cumsum() - size_bytes[order]
        before = np.empty_like(running)
        before[order] = running - running[np.searchsorted(cache[order], cache[order])]
        start, stop = (
            np.interp(self._start[cache] + at, self._bytes, self._value) for at in (before, before + size_bytes)
        )
        return np.where(before + size_bytes <= self._capacity[cache], np.maximum(stop - start, 0), np.inf)

    def surplus(self) -> Array:
        """For each row of the scores, its value less what it would displace, or 0 if it cannot be prefetched.

        One more 0 follows, for the row -1.
        """
        seen, scores = self._seen, self._scores
        held = np.zeros(len(scores) + 1, bool)
        held[scores.rows(seen.contents.cache, seen.contents.item)] = True
        can = ~held[:-1] & (scores.cache >= 0) & (seen.items.available_s[scores.item] <= seen.time_s)
        absent = seen.terminals.cache[~seen.terminals.present]
        rows = np.flatnonzero(can & ~np.isin(scores.cache, absent) if len(absent) else can)
        surplus = np.zeros(len(scores) + 1)
        surplus[rows] = scores.value[rows] - self.displaced(
            scores.cache[rows], seen.items.size_bytes[scores.item[rows]]
        )
        return surplus


def enough_candidates(seen: Observation, least: int) -> int:
    """How many of the most popular items to forecast, so that the fullest cache has as many again to pick from."""
    return max(least, 2 * int(np.bincount(seen.contents.cache).max(initial=0)))


def affordable(cache: Array, size_bytes: Array, allowance_bytes: float, capacity_bytes: Array) -> Array:
    """Which copies can be ordered, taking them in turn while the allowance and each cache's capacity last."""
    room, taken = capacity_bytes.copy(), np.zeros(len(cache), bool)
    for k, size in enumerate(size_bytes.tolist()):
        if size <= min(allowance_bytes, room[cache[k]]):
            allowance_bytes, room[cache[k]], taken[k] = allowance_bytes - size, room[cache[k]] - size, True
    return taken
