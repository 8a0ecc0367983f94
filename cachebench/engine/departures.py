"""Clears what a terminal departure_tick behind when it departs from its track, before anyone else can meet it."""

import numpy as np

from cachebench.arrays import Array
from cachebench.engine.driver import KernelDriver
from cachebench.jit import kernel
from cachebench.network.links import Links
from cachebench.network.tracks.network import NEVER, TrackedNetwork


class Departures:
    """It follows only terminals that have requested or been sent something. The others have nothing to clear."""

    def __init__(self, network: TrackedNetwork, driver: KernelDriver) -> None:
        self._network, self._driver = network, driver
        self._departure_tick = np.full(network.terminals, NEVER)
        """By terminal, the tick at which it must be cleared."""
        self._batch: tuple[Array, ...] = ()

    def clear_departed(self, now_s: float) -> None:
        gone = np.flatnonzero(self._departure_tick <= self._network.ticks(np.array(now_s)))
        self._departure_tick[gone] = NEVER
        edges = self._network.edges
        self._driver.state.cpu_free_s[edges + gone] = -np.inf
        if len(vehicles := gone[gone < self._network.vehicles]):
            self._driver.clear(now_s, edges + vehicles)

    def prepare_block(self, time_s: Array, links: Links, first: int, stop: int) -> int:
        """Gets ready for request `first`, and returns how far towards `stop` the engine can go before a departure."""
        if first == links.first:
            tick, terminal = self._network.ticks(time_s[first : links.stop]), links.link["terminal"].copy()
            self._batch = tick, terminal, self._network.leaving(terminal, tick)
        self.clear_departed(time_s[first])
        tick, terminal, leaving = (column[first - links.first : stop - links.first] for column in self._batch)
        return first + _track_requesters(self._departure_tick, self._departure_tick.min(), tick, terminal, leaving)

    def track_prefetches(self, now_s: float, terminal: Array) -> None:
        """These vehicles are being sent prefetches."""
        self._departure_tick[terminal] = self._network.leaving(terminal, self._network.ticks(np.array([now_s])))


@kernel
def _track_requesters(departure_tick: Array, soonest: int, tick: Array, terminal: Array, leaving: Array) -> int:
    """Notes when each requester departure_tick, and counts the requests that come before anyone does."""
    for i in range(len(tick)):
        if tick[i] >= soonest:
            return i
        departure_tick[terminal[i]] = leaving[i]
        soonest = min(soonest, leaving[i])
    return len(tick)
