"""The price of one request for each item by each path, at the current mean link rates and recent congestion."""

import numpy as np

from cachebench.arrays import Array, pair_keys
from cachebench.network import costs
from cachebench.network.costs import Cost
from cachebench.sorting import positions
from cachebench.stages import Observation, Setup
from cachebench.toolkit.backhaul import BackhaulLoad
from cachebench.toolkit.congestion import Slowdowns, imposed_factor, is_contended, stretched
from cachebench.toolkit.presence import by_cache, cells_of_caches, occupied
from cachebench.toolkit.routes import ORIGIN, for_size, routes_of


def typical_rates(seen: Observation) -> tuple[float, float]:
    """The harmonic means of the terminals' rates, down and up. In a graph they are infinite."""
    rows = occupied(seen)
    down_s, up_s = ((1 / rate_bps[rows]).sum() for rate_bps in (seen.terminals.down_bps, seen.terminals.up_bps))
    return len(rows) / down_s if down_s else np.inf, len(rows) / up_s if up_s else np.inf


def offloading(seen: Observation, setup: Setup, item: Array, slow: Slowdowns) -> Cost:
    """The delay and energy of offloading each task at the typical rates, with each leg stretched by its slowdown."""
    c, items, (down_bps, up_bps) = setup.costs, seen.items, typical_rates(seen)
    upload = stretched(costs.from_terminal(c, items.input_bytes[item], up_bps), slow.uplink)
    computed = costs.chain(upload, stretched(costs.on_edge_cpu(c, items.cycles[item]), slow.cpu))
    return costs.chain(computed, stretched(costs.from_edge(c, items.size_bytes[item], down_bps), slow.downlink))


class Prices:
    """The prices of serving each item, in the units of `Observation.price`. Each array is indexed like `item`.

    - `edge` is a hit at the requester's own edge node, `neighbour` at a neighbouring one, and `nearby` in a nearby
      vehicle.
    - `miss` is a download from the cloud or, for a task, the cheaper of computing it locally and offloading it.
    - `radio`, `wire` and `backhaul` are not prices, but the (delay, energy) of sending the item over each link.

    The time to send over each link, or to compute at an edge node, is stretched by `Observation.slowdown`: that of the
    cell of each item's `cache` or, without `cache`, the mean over the terminals' cells. Energy is not stretched, nor is
    the time on a terminal's own CPU or radio.

    In a graph, prices differ from cache to cache, so pass the `cache` of each item. Then `edge` is a hit at that cache,
    `radio` is the way from it to the requester, and `backhaul` is the way from the origin to it, each as a mean over
    the terminals whose routes pass through it. Without `cache`, they are means over all terminals, each with the first
    cache on its route. A graph has no neighbours or vehicles, so nothing is `shared`, and those paths cost
    as much as a miss.
    """

    def __init__(self, seen: Observation, setup: Setup, item: Array, cache: Array | None = None) -> None:
        self._seen, self._setup, self._item = seen, setup, item
        c, items = setup.costs, seen.items
        size_bytes, cycles = items.size_bytes[item], items.cycles[item]
        slow = Slowdowns(seen, setup, None if cache is None else cells_of_caches(seen, setup)[cache])
        self._known_sources: tuple[Array, tuple[Array, Array]] | None = None
        self.is_task = cycles > 0
        is_graph = setup.topology.is_graph
        self.shared = setup.shares(self.is_task) & (not is_graph)
        """Whether nearby vehicles and neighbouring edge nodes may supply each item."""
        if is_graph:
            self.radio, self.backhaul = (for_size(part, size_bytes) for part in self._route_parts(cache))
            self.wire = self.backhaul
        else:
            self.radio = stretched(costs.from_edge(c, size_bytes, typical_rates(seen)[0]), slow.downlink)
            self.wire = stretched(costs.over_wire(c, size_bytes), slow.wire)
            self.backhaul = stretched(costs.over_backhaul(c, size_bytes), slow.backhaul, c.backhaul_rtt_s)

        self.edge = seen.price(self.radio)
        self.miss = self.edge + seen.price(self.backhaul)
        if self.is_task.any():
            # A shared CPU starts a task at once. Only with ideal links does a task wait for the backlog.
            delay_s, energy_j = offloading(seen, setup, item, slow)
            queued = delay_s + (0 if is_contended(seen) else seen.edge_backlog_s.mean()), energy_j
            computed = np.minimum(seen.price(costs.on_local_cpu(c, cycles)), seen.price(queued))
            self.miss = np.where(self.is_task, computed, self.miss)
        self.neighbour = self.edge + seen.price(self.wire)
        self.nearby = self.neighbour if is_graph else seen.price(costs.from_terminal(c, size_bytes, setup.v2v_bps))

    def _route_parts(self, cache: Array | None) -> tuple[Array, Array]:
        """A graph's cost coefficients from the cache to the requester, and from the origin to the cache."""
        routes, entry = routes_of(self._setup, self._seen), self._seen.terminals.node
        if cache is not None:
            return routes.to_audience(entry).take(cache, axis=0), routes.between(routes.node[cache], ORIGIN)
        first = routes.from_node[entry, 0]
        return routes.between(entry, first).mean(axis=0), routes.between(routes.node[first], ORIGIN).mean(axis=0)

    def loading(self, cache: Array) -> tuple[Array, Array, Array]:
        """Returns the delay and energy of prefetching each item to `cache`, whose last axis is indexed like `item`.

        The third result is the price that the prefetch's source already saves a request, which is 0 for the cloud. The
        figures are meaningless for a task's result that fails `Observation.can_prefetch`. In a graph, the source is the
        next copy on the route beyond `cache`.
        """
        if self._setup.topology.is_graph:
            routes, size_bytes = routes_of(self._setup, self._seen), self._seen.items.size_bytes[self._item]
            source = routes.next_copy(self._seen.contents, cache, self._item)
            saved = self._seen.price(routes.cost(source, ORIGIN, size_bytes))
            return *routes.cost(cache, source, size_bytes), saved
        at_edge, at_neighbour = self._sources(cache)
        delay, energy = (
            np.where(at_edge, 0, np.where(at_neighbour, wire, backhaul)) + radio * self._setup.is_vehicle[cache]
            for wire, backhaul, radio in zip(self.wire, self.backhaul, self.radio, strict=True)
        )
        cheapest = np.where(at_edge, self.edge, np.where(at_neighbour, self.neighbour, self.miss))
        return delay, energy, self.miss - cheapest

    def imposed(self, cache: Array, backhaul: BackhaulLoad | None = None) -> Array:
        """The price of the delay that prefetching each item to `cache` imposes on others. It is 0 on idle links.

        The sources are those of `loading`. A vehicle's airtime is taken at its own rate. With `backhaul`, that link's
        load is the one that misses put on it.
        """
        seen, setup, size_bytes = self._seen, self._setup, self._seen.items.size_bytes[self._item]
        if not is_contended(seen):
            return np.zeros(np.broadcast(cache, size_bytes).shape)
        if setup.topology.is_graph:
            idle = routes_of(setup)
            source = idle.next_copy(seen.contents, cache, self._item)
            loaded = idle.stretched(1 + imposed_factor(seen.slowdown.wired))
            delay_s = np.maximum(loaded.cost(cache, source, size_bytes)[0] - idle.cost(cache, source, size_bytes)[0], 0)
        else:
            cell, c = cells_of_caches(seen, setup)[cache], setup.costs
            slow = Slowdowns(seen, setup, cell)
            at_edge, at_neighbour = self._sources(cache)
            on_backhaul = backhaul.imposed_factor[cell] if backhaul else imposed_factor(slow.backhaul)
            wired = np.where(at_neighbour, imposed_factor(slow.wire) / c.wire_bps, on_backhaul / c.backhaul_bps)
            down_bps = by_cache(setup, np.full(setup.edges, np.inf), seen.terminals.down_bps)[cache]
            delay_s = 8.0 * size_bytes * (wired * ~at_edge + imposed_factor(slow.downlink) / down_bps)
        return seen.price((delay_s, 0))

    def _sources(self, cache: Array) -> tuple[Array, Array]:
        """Whether each item is at the edge node of `cache`'s cell, and whether at a neighbour that may supply it."""
        if self._known_sources and np.array_equal(self._known_sources[0], cache):
            return self._known_sources[1]
        contents, cell = self._seen.contents, cells_of_caches(self._seen, self._setup)[cache]
        at_edge = positions(contents.keys, pair_keys(cell, self._item)) >= 0
        at_neighbour = np.zeros_like(at_edge)
        for neighbour in self._setup.neighbours.T:
            at_neighbour |= positions(contents.keys, pair_keys(neighbour[cell], self._item)) >= 0
        self._known_sources = np.array(cache), (at_edge, at_neighbour & self.shared)
        return self._known_sources[1]
