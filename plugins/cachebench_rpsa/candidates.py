"""The items that get a forecast, and their features for the click model."""

from dataclasses import dataclass

import numpy as np

from cachebench.arrays import Array, grown, unit
from cachebench.sorting import distinct, picked, positions
from cachebench.stages import Observation
from cachebench.toolkit.history import HALF_LIVES, DecayedSums, Mixture

# A young item's age is also given as bins that overlap, this far apart in log(1 + age / 256 requests).
_AGE_STEP, AGE_BINS = 0.8, 4
POPULARITY_FEATURES = len(HALF_LIVES) + 2 + AGE_BINS
# The part of the demand that is spread evenly, so that an item with no requests yet has some.
_EVEN = 0.2
_MOST_PAIRS = 1 << 23


@dataclass(frozen=True)
class Candidates:
    item: Array
    """The items, in ascending order."""
    x: Array
    """(items, features)"""
    share: Array
    """Each item's share of the recent requests. The shares add up to 1."""

    def unlikely(self, item: Array) -> Array:
        """Whether each item is not a candidate, or has no more than the median share."""
        return np.asarray(picked(self.share, positions(self.item, item)) <= np.median(self.share))

    @property
    def most_users(self) -> int:
        """The most users in a table of users by these items, so that a very large cache cannot exhaust the memory."""
        return max(1, _MOST_PAIRS // len(self.item))


def content(seen: Observation, item: Array) -> Array:
    """The items' own features at unit length, so that one learning rate suits any source."""
    return unit(seen.items.features[item].astype(np.float64))


class CandidateTracker:
    def __init__(self, count: int, popularity: bool) -> None:
        self._count, self._popularity = count, popularity
        self._counts, self._mixture = DecayedSums(), Mixture(len(HALF_LIVES), step=0.02)
        self._item = self._kept = self._known_at = np.zeros(0, np.int64)
        self._shares, self._known = np.zeros((0, len(HALF_LIVES))), 0

    def update(self, seen: Observation, clock: int) -> Candidates:
        """Counts the new requests, and returns the candidates. `clock` is the number of requests, including these."""
        requested, new = seen.requests.item, np.arange(self._known, len(seen.items))
        column = positions(self._item, requested)
        self._mixture.update(self._shares[column[column >= 0]])
        self._known = len(seen.items)
        self._known_at = grown(self._known_at, self._known)
        self._known_at[new] = clock
        self._counts.reserve(self._known)
        self._counts.add(requested, np.arange(clock - len(requested), clock) + 1)

        totals, latest = self._counts.totals(clock), (requested[-self._count :], new[-self._count :])
        self._kept = kept = distinct(self._kept, requested, latest[1])
        if len(kept) > self._count:
            recent = self._counts.read(kept, clock) @ (self._mixture.weights / totals)
            self._kept = kept[np.argpartition(-recent, self._count)[: self._count]]
        # The newest items stay candidates without requests, so that they can be judged by their features.
        young = np.arange(max(self._known - self._count // 2 * self._popularity, 0), self._known)
        item = self._item = distinct(self._kept, seen.contents.item, young, *latest)
        counts = self._counts.read(item, clock)
        self._shares = counts / totals
        share = self._shares @ self._mixture.weights + _EVEN / len(item)
        share /= share.sum()
        x = content(seen, item)
        if self._popularity:
            # Each count is taken against what `share` implies. All are roughly centred, and within a few units of 0.
            trend = np.log((1 + counts) / (1 + share[:, None] * totals))
            age = np.log1p((clock - self._known_at[item]) / HALF_LIVES[2]) / 2 - 1
            steps = np.log1p((clock - self._known_at[item]) / HALF_LIVES[1]) / _AGE_STEP
            bins = 2 * np.maximum(1 - abs(steps[:, None] - np.arange(AGE_BINS)), 0)
            x = np.column_stack([x, trend, np.log(1000 * share) / 2, age, bins])
        return Candidates(item, x, share)
