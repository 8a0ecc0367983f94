"""The patent's problem P5, for downloads: the copies y(g, m), and each audience's gain from a hit, R(g, a, m)."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from cachebench.arrays import Array
from cachebench.sorting import order_by, positions
from cachebench.stages import Copies, Observation, Scores, Setup
from cachebench.toolkit.backhaul import BackhaulLoad
from cachebench.toolkit.presence import cells_of_caches, chance_of_meeting
from cachebench.toolkit.prices import Prices
from cachebench.toolkit.room import Room
from cachebench.toolkit.routes import ORIGIN, for_size, routes_of
from cachebench_minlp.audiences import Audiences
from cachebench_minlp.settings import MinlpSettings
from cachebench_minlp.solver.problem import OPTION


class Uses(NamedTuple):
    demand: Array
    option: Array
    benefit: Array


def considered_copies(seen: Observation, setup: Setup, scores: Scores, most: int) -> Copies:
    """The copies already held, and then the `most` new ones whose score most exceeds what they would displace.

    A new copy that does not exceed it is left out, because the updater would soon evict it.
    """
    surplus = Room(seen, scores, setup.capacity_bytes).surplus()
    rows = np.flatnonzero(surplus > 0)
    rows = rows[seen.items.size_bytes[scores.item[rows]] <= seen.allowance_bytes]
    rows = rows[order_by(-surplus[rows])[:most]]
    return Copies(np.append(seen.contents.cache, scores.cache[rows]), np.append(seen.contents.item, scores.item[rows]))


class Caching:
    """Builds the options and uses of the copies. `item` is sorted and has all their items, and indexes `prices`."""

    def __init__(
        self, seen: Observation, setup: Setup, settings: MinlpSettings, copies: Copies, item: Array, prices: Prices
    ) -> None:
        self._seen, self._setup, self._settings, self._copies, self._prices = seen, setup, settings, copies, prices
        self._column, self._held = positions(item, copies.item), np.arange(len(copies)) < len(seen.contents.item)
        self._item, self._at_edge = item, ~setup.is_vehicle[copies.cache]
        self._deadline_s = seen.items.deadline_s[item] if settings.deadlines else np.full(len(item), np.inf)
        self._edge_copy = np.full((setup.edges + 1, len(item)), -1)
        self._edge_copy[copies.cache[self._at_edge], self._column[self._at_edge]] = np.flatnonzero(self._at_edge)
        # Encounters are not known slots ahead, so other vehicles' copies count by the probability of meeting one.
        self._meeting = prices.shared * chance_of_meeting(seen, setup)
        self._from_cloud = np.zeros(0, np.int64)
        self._vehicle_copies = np.bincount(self._column[self._held & ~self._at_edge], minlength=len(item))

    def options(self, backhaul: BackhaulLoad | None) -> Array:
        seen, copies, new = self._seen, self._copies, ~self._held
        options = np.zeros(len(copies), OPTION)
        options["resource"] = copies.cache
        options["fetch"][new] = seen.items.size_bytes[copies.item[new]]
        options["weight"] = np.append(seen.contents.size_bytes, options["fetch"][new])
        prices, cache = Prices(seen, self._setup, copies.item[new]), copies.cache[new]
        _, energy_j, source_saving = prices.loading(cache)
        self._from_cloud = np.flatnonzero(new)[(source_saving == 0) & ~prices.is_task]
        loading = (1 + self._settings.margin) * seen.energy_price * energy_j
        options["cost"][new] = loading + prices.imposed(cache, backhaul)
        return options

    def add_congestion(self, options: Array, uses: list[Uses], backhaul: BackhaulLoad) -> None:
        """Adds the delay that the plan's own prefetches impose together on a backhaul to the costs of `options`.

        That delay is convex in their bytes, and the solver's costs are linear. So the copies that would pay on their
        own are ranked by gain a byte, and each is charged as if those before it were taken.
        """
        benefit = sum(np.bincount(part.option, part.benefit, len(options)) for part in uses)
        gain, copy = benefit - options["cost"], self._from_cloud
        copy = copy[gain[copy] > 0]
        copy = copy[order_by(-gain[copy] / np.maximum(options["fetch"][copy], 1))]
        cell = cells_of_caches(self._seen, self._setup)[self._copies.cache[copy]]
        imposed = backhaul.imposed_in_turn(self._seen, cell, options["fetch"][copy])
        options["cost"][copy] += np.minimum(imposed, 2 * gain[copy])  # The solver needs finite costs.

    def uses(self, audiences: Audiences, miss: Array) -> list[Uses]:
        """The benefit of each copy to each audience that can reach it. `miss` is each audience's price of a miss."""
        if self._setup.topology.is_graph:
            return self._uses_on_routes(audiences)
        a, prices, column = audiences, self._prices, audiences.column
        own_copy = np.full(len(column), -1)
        own_copy[a.rides] = self._copies.rows(a.cache[a.rides], self._item[column[a.rides]])
        others = self._vehicle_copies[column] - np.append(self._held, False)[own_copy]
        no_peer, miss = np.exp(-self._meeting[column] * others), miss + self._settings.popularity_weight
        by_wire = np.where(prices.shared[column], prices.neighbour[column], miss)
        at_neighbour = a.in_region * no_peer * (miss - by_wire)
        at_edge = at_neighbour + a.in_cell * (
            no_peer * by_wire + (1 - no_peer) * prices.nearby[column] - prices.edge[column]
        )

        radio_s, deadline_s = prices.radio[0][column], self._deadline_s[column]
        sources: list[tuple[Array, Array, Array | bool]] = [
            (own_copy, at_edge + a.own * prices.edge[column], True),
            (self._edge_copy[a.cell, column], at_edge, radio_s <= deadline_s),
            *(
                (
                    self._edge_copy[neighbour[a.cell], column],
                    at_neighbour,
                    radio_s + prices.wire[0][column] <= deadline_s,
                )
                for neighbour in self._setup.neighbours.T
            ),
        ]
        return [self._peer_uses(a, len(column)), *(self._possible(*source) for source in sources)]

    def _uses_on_routes(self, audiences: Audiences) -> list[Uses]:
        """The uses in a graph, where a cell can reach each cache on its route to the origin.

        A copy saves each part of the route above it, for the first request of all the cells that share that part.
        """
        seen, routes, column = self._seen, routes_of(self._setup, self._seen), audiences.column
        size_bytes, cell = seen.items.size_bytes[self._item[column]], audiences.cell
        route = routes.from_cache[cell]
        to_audience_s = for_size(routes.to_audience(seen.terminals.node)[cell], size_bytes)[0]
        # The extra row absorbs the routes' padding.
        through = np.zeros((self._setup.caches + 1, len(self._item)))
        np.add.at(through, (route, column[:, None]), audiences.by_cell[cell, column][:, None])
        uses, benefit = [], np.zeros(len(column))
        for above, cache in pairwise(route.T[::-1]):
            saving = seen.price(routes.cost(cache, above, size_bytes))
            saving += self._settings.popularity_weight * (above == ORIGIN)
            benefit = benefit + (cache != ORIGIN) * audiences.first_among(through[cache, column]) * saving
            in_time = to_audience_s + routes.cost(cell, cache, size_bytes)[0] <= self._deadline_s[column]
            uses.append(self._possible(self._edge_copy[cache, column], benefit, in_time))
        return uses

    def _possible(self, copy: Array, benefit: Array, in_time: Array | bool) -> Uses:
        """The uses of one `copy` for each audience, where there is such a copy and it has a benefit."""
        # A held copy serves a request even after its deadline, so it keeps its use. Otherwise a new copy would be
        # credited with requests that the held one serves.
        row = np.flatnonzero((copy >= 0) & (benefit > 0) & (in_time | np.append(self._held, False)[copy]))
        return Uses(row, copy[row], benefit[row])

    def _peer_uses(self, audiences: Audiences, first_demand: int) -> Uses:
        """The benefit of vehicles' copies to nearby terminals whose edge node has no copy.

        An item's new copies share one demand, so that only one of them is credited.
        """
        prices, copy = self._prices, np.flatnonzero(~self._at_edge)
        column, held = self._column[copy], self._held[copy]
        has = np.append(self._held, False)[self._edge_copy]
        by_wire = np.where(has[self._setup.neighbours].any(axis=1), prices.neighbour, prices.miss)
        rate = audiences.by_cell * ~has[:-1]
        met = self._meeting[column] * np.exp(-self._meeting[column] * (self._vehicle_copies[column] - held))
        saving = met * (rate * (by_wire - prices.nearby)).sum(axis=0)[column]
        benefit = saving * audiences.slots_waited(met * rate.sum(axis=0)[column])
        demand = first_demand + np.where(held, len(self._item) + copy, column)
        return Uses(*(part[benefit > 0] for part in (demand, copy, benefit)))
