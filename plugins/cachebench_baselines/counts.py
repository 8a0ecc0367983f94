"""Decayed request counts, over all caches and in each, for the (cache, item) pairs that are worth a forecast."""

from dataclasses import dataclass

import numpy as np

from cachebench.arrays import Array, pair_keys, record, split_keys
from cachebench.stages import Observation, Setup
from cachebench.toolkit.history import HALF_LIVES, DecayedSums, LatestEvents

# In the audience's own requests.
OWN_HALF_LIVES = np.array([1.5, 6, 24, 96])
COMPONENTS = len(HALF_LIVES) + len(OWN_HALF_LIVES) + 1
OVERALL, EVEN = slice(len(HALF_LIVES)), -1
_EDGE_DEPTH, _VEHICLE_DEPTH = 256, 32
# Of an edge node and an item, in a forecast that has every candidate at every edge node. These take over 2 GB.
_MOST_PAIRS = 1 << 22
ITEM_EVENT = record(other=np.int64)


def audiences(cell: Array, vehicle: Array, item: Array) -> tuple[Array, Array]:
    """(cache, item) for each request at its edge node, and then again in its vehicle if it has one."""
    return np.concatenate([cell, vehicle[vehicle >= 0]]), np.concatenate([item, item[vehicle >= 0]])


def pairs(seen: Observation, edges: int, item: Array, more: Array) -> Array:
    """Sorted keys: each edge node with these items and all cached ones, each vehicle with its own, and `more` keys.

    Where that would be too many, an edge node has its own copies and the first of `item`.
    """
    cached, shared = pair_keys(seen.contents.cache, seen.contents.item), _distinct(item, seen.contents.item)
    if edges > 1 and edges * len(shared) > _MOST_PAIRS:
        shared = item[: _MOST_PAIRS // 2 // edges]
    everywhere = pair_keys(np.arange(edges)[:, None], shared)
    return _distinct(everywhere.ravel(), cached, more)


def _distinct(*parts: Array) -> Array:
    """`np.unique` of them all. That hashes, which on many integers is dozens of times slower than sorting."""
    values = np.sort(np.concatenate(parts))
    distinct: Array = values[np.append(True, values[1:] != values[:-1])[: len(values)]]
    return distinct


@dataclass(frozen=True)
class Table:
    keys: Array
    cache: Array
    item: Array
    shares: Array
    """(rows, COMPONENTS): shares of all requests at each half-life, then of the audience's own, then an even one."""


class Counts:
    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self.clock = 0
        self.everyone = DecayedSums()
        self._own = LatestEvents(_EDGE_DEPTH, ITEM_EVENT)
        self._own.reserve(setup.caches)

    def add(self, seen: Observation) -> None:
        requests = seen.requests
        self.everyone.reserve(len(seen.items))
        self.everyone.add(requests.item, self.clock + 1 + np.arange(len(requests)))
        self.clock += len(requests)
        cache, item = audiences(requests.cell, requests.vehicle, requests.item)
        self._own.add(cache, item, np.zeros(len(item), ITEM_EVENT))

    def latest(self, at_edges: int = _EDGE_DEPTH, in_vehicles: int = _VEHICLE_DEPTH) -> tuple[Array, Array, Array]:
        """(cache, item, how many of that audience's requests have come since) for each audience's last requests."""
        edges, caches = self._setup.edges, np.arange(self._setup.caches)
        first, second = self._own.of(caches[:edges], at_edges), self._own.of(caches[edges:], in_vehicles)
        cache = np.concatenate([first[0], edges + second[0]])
        since = np.arange(len(cache)) - np.searchsorted(cache, cache)
        return cache, np.concatenate([first[1]["other"], second[1]["other"]]), since

    def table(self, seen: Observation, item: Array, more: Array) -> Table:
        cache, recent, since = self.latest()
        own_keys = pair_keys(cache, recent)
        keys = pairs(seen, self._setup.edges, item, np.concatenate([own_keys, more]))
        caches, items = split_keys(keys)
        distinct, column = np.unique(items, return_inverse=True)
        shares = self.overall(seen, distinct)[column]
        row = np.searchsorted(keys, own_keys)
        for k, half_life in enumerate(OWN_HALF_LIVES, len(HALF_LIVES)):
            shares[:, k] = np.bincount(row, own_share(half_life) * 0.5 ** (since / half_life), len(keys))
        return Table(keys, caches, items, shares)

    def share_of_one(self) -> Array:
        """What one fresh request adds to each component."""
        return np.concatenate([1 / self.everyone.totals(self.clock), own_share(OWN_HALF_LIVES), [0]])

    def overall(self, seen: Observation, item: Array) -> Array:
        """Shares as for an audience that has never requested these items."""
        self.everyone.reserve(len(seen.items))
        shares = np.zeros((len(item), COMPONENTS))
        shares[:, OVERALL] = self.everyone.read(item, self.clock) / self.everyone.totals(self.clock)
        shares[:, EVEN] = 1 / len(seen.items)
        return shares


def own_share(half_life: Array) -> Array:
    share: Array = 1 - 0.5 ** (1 / half_life)
    return share
