"""What one request for each item would cost by each path, at today's typical rates and prices."""

import numpy as np

from cachebench.arrays import Array, pair_keys
from cachebench.network import costs
from cachebench.sorting import positions
from cachebench.stages import Observation, Setup
from cachebench.toolkit.presence import cells_of_caches, occupied


def typical_rates(seen: Observation) -> tuple[float, float]:
    """The harmonic means of the terminals' rates, down and up."""
    rows = occupied(seen)
    return len(rows) / (1 / seen.terminals.down_bps[rows]).sum(), len(rows) / (1 / seen.terminals.up_bps[rows]).sum()


class Prices:
    """Each array is indexed like `item`."""

    def __init__(self, seen: Observation, setup: Setup, item: Array) -> None:
        self._seen, self._setup, self._item = seen, setup, item
        c, items = setup.costs, seen.items
        size_bytes, cycles = items.size_bytes[item], items.cycles[item]
        down_bps, up_bps = typical_rates(seen)
        self.is_task = cycles > 0
        self.shared = setup.shares(self.is_task)
        """Whether nearby vehicles and neighbouring edge nodes supply it."""
        self.radio, self.wire = costs.from_edge(c, size_bytes, down_bps), costs.over_wire(c, size_bytes)
        self.backhaul = costs.over_backhaul(c, size_bytes)

        self.edge = seen.price(self.radio)
        self.miss = self.edge + seen.price(self.backhaul)
        if self.is_task.any():
            offloaded = costs.offloaded(c, items.input_bytes[item], cycles, size_bytes, up_bps, down_bps)
            queued = offloaded[0] + seen.edge_backlog_s.mean(), offloaded[1]
            computed = np.minimum(seen.price(costs.on_local_cpu(c, cycles)), seen.price(queued))
            self.miss = np.where(self.is_task, computed, self.miss)
        self.neighbour = self.edge + seen.price(self.wire)
        self.nearby = seen.price(costs.from_terminal(c, size_bytes, setup.v2v_bps))

    def loading(self, cache: Array) -> tuple[Array, Array, Array]:
        """The delay and energy of prefetching each item to `cache`, whose last axis is indexed like `item`.

        Third is the price that the prefetch's source already saves a request: 0 if that is the cloud. The figures
        mean nothing for a result that fails `Observation.can_prefetch`.
        """
        contents, cell = self._seen.contents, cells_of_caches(self._seen, self._setup)[cache]
        at_edge = positions(contents.keys, pair_keys(cell, self._item)) >= 0
        next_door = np.zeros_like(at_edge)
        for neighbour in self._setup.neighbours.T:
            next_door |= positions(contents.keys, pair_keys(neighbour[cell], self._item)) >= 0
        next_door &= self.shared
        delay, energy = (
            np.where(at_edge, 0, np.where(next_door, wire, backhaul)) + radio * (cache >= self._setup.edges)
            for wire, backhaul, radio in zip(self.wire, self.backhaul, self.radio, strict=True)
        )
        cheapest = np.where(at_edge, self.edge, np.where(next_door, self.neighbour, self.miss))
        return delay, energy, self.miss - cheapest
