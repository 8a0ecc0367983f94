"""A scenario's network, ready to be asked about any moment."""

from collections.abc import Callable
from dataclasses import asdict

import numpy as np

from cachebench.arrays import Array
from cachebench.config.scenario import ScenarioSettings
from cachebench.dice import stream
from cachebench.network.costs import Costs
from cachebench.network.links import LINK, PEER, Links, find_links
from cachebench.network.mobility import Mobility, RingRoad
from cachebench.network.radio import make_radio
from cachebench.network.regions import ABSENT, Regions

# Bounds on one batch of links, which keep it in the processor's caches.
_MAX_REQUESTS = 1 << 14
_MAX_POSITIONS = 1 << 18
_LAYOUTS: dict[str, Callable[[ScenarioSettings, int], Mobility]] = {"ring": RingRoad, "regions": Regions}


class Network:
    """Caches are numbered edge nodes first, then vehicles. Without mobility everyone shares one fixed link."""

    def __init__(self, scenario: ScenarioSettings, seed: int, mobility: Mobility | None = None) -> None:
        self.costs = Costs(**asdict(scenario.costs))
        self.radio = make_radio(scenario, seed)
        self.instant_fetch = scenario.instant_fetch
        self.edges, self.vehicles = scenario.edges, scenario.vehicles
        self.terminals = max(1, scenario.vehicles + scenario.pedestrians)
        self._tick_s = scenario.tick_s
        layout = _LAYOUTS.get(scenario.layout)
        self._mobility = mobility or (layout(scenario, seed) if layout else None)
        self.edge_xy = self._mobility.edge_xy if self._mobility else np.zeros((1, 2))
        self.neighbours = self._mobility.neighbours if self._mobility else np.zeros((1, 0), np.int32)
        self._seats = stream(seed, "seats").permutation(self.terminals)
        self._fixed = np.zeros(1, LINK)
        self._fixed["down_bps"] = self._fixed["up_bps"] = self.costs.access_bps
        self._fixed["vehicle"] = -1

    def terminal_of(self, user: Array) -> Array:
        """Users take the terminals in a seeded order as they appear, and share them once all are taken."""
        terminal: Array = self._seats[user % self.terminals]
        return terminal

    def links(self, time_s: Array, user: Array, first: int) -> Links:
        """Links for a batch of the workload's requests, starting at number `first`."""
        if self._mobility is None:
            return Links(self._fixed, np.zeros(0, PEER), first, len(time_s), 0)
        ticks, frame = np.unique(self._tick(time_s[first : first + _MAX_REQUESTS]), return_inverse=True)
        ticks = ticks[: max(1, _MAX_POSITIONS // self.terminals)]
        frame = frame[frame < len(ticks)]
        stop = first + len(frame)
        xy, terminal = self._mobility.positions(ticks), self.terminal_of(user[first:stop])
        link, peers = find_links(self.radio, self.edge_xy, self.vehicles, xy, frame, terminal, first)
        return Links(link, peers, first, stop, 1)

    def snapshot(self, time_s: float) -> tuple[Array, Array, Array]:
        """Every terminal's link without fast fading, its position, and its velocity over the last tick."""
        if self._mobility is None:
            return self._fixed, np.zeros((1, 2)), np.zeros((1, 2))
        # A change of region is a jump, and says nothing of where anyone is heading.
        ago_s = [0] if isinstance(self._mobility, Regions) else [0, self._tick_s]
        xy = self._mobility.positions(self._tick(np.array([time_s])) - ago_s)
        everyone = np.arange(self.terminals)
        link, _ = find_links(self.radio, self.edge_xy, self.vehicles, xy, np.zeros_like(everyone), everyone, -1)
        return link, xy[0], (xy[0] - xy[-1]) / self._tick_s

    def present(self, time_s: float) -> Array:
        """Whether each terminal is present. Only regions have absent ones."""
        if not isinstance(self._mobility, Regions):
            return np.ones(self.terminals, np.bool_)
        present: Array = self._mobility.regions(self._tick(np.array([time_s])))[0] != ABSENT
        return present

    def _tick(self, time_s: Array) -> Array:
        start: Array = np.floor(time_s / self._tick_s) * self._tick_s
        return start
