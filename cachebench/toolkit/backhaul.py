"""Prices for prefetching over a shared backhaul, from the load that misses put on it.

`Observation.slowdown` includes a placer's own prefetches, and tells only of the last seconds. A prefetch is made at the
present load, but it saves a miss at the load that misses usually meet. At a load of u, one more second of sending adds
1 / (1 - u)² seconds to all delays together, of which u / (1 - u)² fall on others.
"""

from dataclasses import replace

import numpy as np

from cachebench.arrays import Array
from cachebench.sorting import order_by
from cachebench.stages import Observation, Served, Setup
from cachebench.toolkit.congestion import is_contended

_MOST_LOAD = 0.8
# The usual load is a mean over about this many misses in a cell. The present load is a mean over the time that sending
# this many takes, since a shorter one would be mostly noise.
_USUAL_MISSES, _PRESENT_MISSES = 2000, 50


class BackhaulLoad:
    """The load on each edge node's backhaul. It stays 0 with ideal links, and in a graph, where routes are priced."""

    def __init__(self, setup: Setup) -> None:
        self._setup, self._time_s, self._byte_s = setup, np.nan, 8 / setup.costs.backhaul_bps
        self.is_shared = False
        self._misses, self._send_s, self._delay_s, self._load = np.zeros((4, setup.edges))

    def update(self, seen: Observation) -> None:
        """Takes in the new requests. Call it once in every plan."""
        elapsed_s, self._time_s = seen.time_s - self._time_s, seen.time_s
        self.is_shared = self.is_shared or (is_contended(seen) and not self._setup.topology.is_graph)
        if not (self.is_shared and elapsed_s > 0):
            return
        missed, edges = seen.requests.served == Served.CLOUD, self._setup.edges
        misses = np.bincount(seen.requests.cell, missed, edges)
        send_s = np.bincount(seen.requests.cell, missed * seen.requests.size_bytes * self._byte_s, edges)
        kept = np.exp(-misses / _USUAL_MISSES)
        self._misses, self._send_s = kept * self._misses + misses, kept * self._send_s + send_s
        # Misses are weighed at the load before them, or each would count as congestion for itself.
        self._delay_s = kept * self._delay_s + send_s / (1 - self.present) ** 2
        window_s = _PRESENT_MISSES * (self._send_s.sum() + 1e-9) / max(self._misses.sum(), 1)
        self._load -= np.expm1(-elapsed_s / window_s) * (send_s / elapsed_s - self._load)

    @property
    def present(self) -> Array:
        """(edges,): the share of the time for which misses have just kept each backhaul busy."""
        return np.minimum(self._load, _MOST_LOAD)

    @property
    def usual_factor(self) -> Array:
        """(edges,): the seconds that a second of sending a miss has added to all delays, on average."""
        return np.maximum(self._delay_s / np.maximum(self._send_s, 1e-300), 1)

    @property
    def imposed_factor(self) -> Array:
        """(edges,): the seconds by which a second of prefetching now delays the misses."""
        factor: Array = self.present / (1 - self.present) ** 2
        return factor

    def imposed_in_turn(self, seen: Observation, cell: Array, size_bytes: Array) -> Array:
        """The price of the delay that each prefetch adds by following the earlier ones and the fetches under way.

        A miss that comes meanwhile waits for nearly all of them. The price is infinite once they fill the slot.
        """
        send_s, order = size_bytes * self._byte_s * self.is_shared, order_by(cell)
        sums, ahead_s = np.cumsum(send_s[order]) - send_s[order], np.empty(len(cell))
        ahead_s[order] = sums - sums[np.searchsorted(cell[order], cell[order])]
        contents, backlog_s = seen.contents, np.zeros(self._setup.edges)
        downloads = ~self._setup.is_vehicle[contents.cache] & (seen.items.cycles[contents.item] == 0)
        np.maximum.at(backlog_s, contents.cache[downloads], contents.ready_s[downloads] - seen.time_s)
        ahead_s += backlog_s[cell]
        per_s = self.imposed_factor * self._misses / np.maximum(self._send_s, 1e-300)
        price = seen.delay_price * per_s[cell] * ahead_s * send_s
        return np.where((send_s > 0) & (ahead_s > (1 - self.present[cell]) * self._setup.slot_s), np.inf, price)

    def as_usual(self, seen: Observation) -> Observation:
        """The observation with `usual_factor` as the backhaul's slowdown, for the price of a miss that is to come."""
        return replace(seen, slowdown=replace(seen.slowdown, backhaul=self.usual_factor)) if self.is_shared else seen
