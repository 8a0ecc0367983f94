"""P5's part of the problem: the copies y(g, m), and what each audience gains by hitting them, R(g, a, m)."""

from typing import NamedTuple

import numpy as np

from cachebench.arrays import Array
from cachebench.sorting import order_by, positions
from cachebench.stages import Copies, Observation, Scores, Setup
from cachebench.toolkit.presence import chance_of_meeting
from cachebench.toolkit.prices import Prices
from cachebench.toolkit.room import Room
from cachebench_minlp.audiences import Audiences
from cachebench_minlp.settings import MinlpSettings
from cachebench_minlp.solver.problem import OPTION


class Uses(NamedTuple):
    demand: Array
    option: Array
    benefit: Array


def considered_copies(seen: Observation, setup: Setup, scores: Scores, most: int) -> Copies:
    """Those held, and then the new ones that outscore by most what they would displace.

    The updater would soon evict any that does not.
    """
    surplus = Room(seen, scores, setup.capacity_bytes).surplus()
    rows = np.flatnonzero(surplus > 0)
    rows = rows[seen.items.size_bytes[scores.item[rows]] <= seen.allowance_bytes]
    rows = rows[order_by(-surplus[rows])[:most]]
    return Copies(np.append(seen.contents.cache, scores.cache[rows]), np.append(seen.contents.item, scores.item[rows]))


class Caching:
    """`item` is sorted and has all of the copies' items, and `prices` is indexed like it."""

    def __init__(
        self, seen: Observation, setup: Setup, settings: MinlpSettings, copies: Copies, item: Array, prices: Prices
    ) -> None:
        self._seen, self._setup, self._settings, self._copies, self._prices = seen, setup, settings, copies, prices
        self._column, self._held = positions(item, copies.item), np.arange(len(copies)) < len(seen.contents.item)
        self._item, self._at_edge = item, copies.cache < setup.edges
        self._deadline_s = seen.items.deadline_s[item] if settings.deadlines else np.full(len(item), np.inf)
        self._edge_copy = np.full((setup.edges + 1, len(item)), -1)
        self._edge_copy[copies.cache[self._at_edge], self._column[self._at_edge]] = np.flatnonzero(self._at_edge)
        # Who passes whom is not known slots ahead, so the other vehicles count by the chance of meeting one.
        self._meeting = prices.shared * chance_of_meeting(seen, setup)
        self._on_the_road = np.bincount(self._column[self._held & ~self._at_edge], minlength=len(item))

    def options(self) -> Array:
        seen, copies, new = self._seen, self._copies, ~self._held
        options = np.zeros(len(copies), OPTION)
        options["resource"] = copies.cache
        options["fetch"][new] = seen.items.size_bytes[copies.item[new]]
        options["weight"] = np.append(seen.contents.size_bytes, options["fetch"][new])
        _, energy_j, _ = Prices(seen, self._setup, copies.item[new]).loading(copies.cache[new])
        options["cost"][new] = (1 + self._settings.margin) * seen.energy_price * energy_j
        return options

    def uses(self, audiences: Audiences, miss: Array) -> list[Uses]:
        """`miss` is the price of one for each row of the audiences."""
        a, prices, column = audiences, self._prices, audiences.column
        own_copy = np.full(len(column), -1)
        own_copy[a.rides] = self._copies.rows(a.cache[a.rides], self._item[column[a.rides]])
        others = self._on_the_road[column] - np.append(self._held, False)[own_copy]
        alone, miss = np.exp(-self._meeting[column] * others), miss + self._settings.popularity_weight
        by_wire = np.where(prices.shared[column], prices.neighbour[column], miss)
        next_door = a.in_region * alone * (miss - by_wire)
        at_edge = next_door + a.in_cell * (alone * by_wire + (1 - alone) * prices.nearby[column] - prices.edge[column])

        radio_s, rows, deadline_s = prices.radio[0][column], np.arange(len(column)), self._deadline_s[column]
        ways = [
            (own_copy, at_edge + a.own * prices.edge[column], True),
            (self._edge_copy[a.cell, column], at_edge, radio_s <= deadline_s),
            *(
                (self._edge_copy[neighbour[a.cell], column], next_door, radio_s + prices.wire[0][column] <= deadline_s)
                for neighbour in self._setup.neighbours.T
            ),
        ]
        uses = [self._lending(a, len(rows))]
        for copy, benefit, in_time in ways:
            # A copy already held answers however late, so a new one must not be credited with what it does.
            can = (copy >= 0) & (benefit > 0) & (in_time | np.append(self._held, False)[copy])
            uses.append(Uses(rows[can], copy[can], benefit[can]))
        return uses

    def _lending(self, audiences: Audiences, first_demand: int) -> Uses:
        """A vehicle also serves passers-by whose edge node has no copy. An item's new copies compete for them."""
        prices, copy = self._prices, np.flatnonzero(~self._at_edge)
        column, held = self._column[copy], self._held[copy]
        has = np.append(self._held, False)[self._edge_copy]
        by_wire = np.where(has[self._setup.neighbours].any(axis=1), prices.neighbour, prices.miss)
        rate = audiences.by_cell * ~has[:-1]
        met = self._meeting[column] * np.exp(-self._meeting[column] * (self._on_the_road[column] - held))
        saving = met * (rate * (by_wire - prices.nearby)).sum(axis=0)[column]
        benefit = saving * audiences.slots_waited(met * rate.sum(axis=0)[column])
        demand = first_demand + np.where(held, len(self._item) + copy, column)
        return Uses(*(part[benefit > 0] for part in (demand, copy, benefit)))
