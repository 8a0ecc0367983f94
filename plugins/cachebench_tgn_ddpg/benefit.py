"""Step 3.1, the scorer `benefit`: a copy is worth its popularity plus the delay and energy that it saves.

    R = popularity_weight * popularity + gain_weight * requests * usage * (cost without the copy - cost with it)

The four claimed cases are downloads and tasks, at an edge node (usage 1) and in a vehicle (usage is the forecast use
time of a download, or use count of a task). The patent lost how its terms combine, so the sum is our reading.
"""

from dataclasses import fields, replace
from typing import Any

import numpy as np

from cachebench.arrays import Array
from cachebench.stages import ANY_CACHE, Forecast, Observation, Scorer, Scores
from cachebench.toolkit.presence import occupied
from cachebench.toolkit.prices import Prices
from cachebench_tgn_ddpg.settings import BenefitSettings

# Of an edge node and an item, in the dense tables.
_MOST_PAIRS = 1 << 21


class Benefit(Scorer):
    settings: BenefitSettings

    def score(self, seen: Observation, forecast: Forecast) -> Scores:
        if self.setup.caches == 1:
            return self._alone(seen, forecast)
        if self.setup.edges * len(seen.items.size_bytes) > _MOST_PAIRS:
            listed = np.zeros(len(seen.items.size_bytes), bool)
            listed[forecast.item] = listed[seen.contents.item] = True
            if (blocks := -(-self.setup.edges * listed.sum() // _MOST_PAIRS)) > 1:
                return self._in_blocks(seen, forecast, blocks)
        return self._dense(seen, forecast)

    def _in_blocks(self, seen: Observation, forecast: Forecast, blocks: int) -> Scores:
        """Items do not affect each other. Of an edge node's rows it keeps those that it holds or has a forecast for."""
        parts, of_forecast, of_contents = [], forecast.item % blocks, seen.contents.item % blocks
        for block in range(blocks):
            some = _rows(replace(forecast, after_request=None), of_forecast == block)
            held = _rows(seen.contents, of_contents == block)
            scores = self._dense(replace(seen, contents=held), some)
            kept = np.append((scores.cache == ANY_CACHE) | (scores.cache >= self.setup.edges), False)
            kept[scores.rows(some.cache, some.item)] = kept[scores.rows(held.cache, held.item)] = True
            parts.append((scores.cache[kept[:-1]], scores.item[kept[:-1]], scores.value[kept[:-1]]))
        cache, item, value = map(np.concatenate, zip(*parts, strict=True))
        return Scores(cache, item, value, per_request=self._per_request(forecast))

    def _dense(self, seen: Observation, forecast: Forecast) -> Scores:
        s, edges, contents = self.settings, self.setup.edges, seen.contents
        item, column = np.unique(np.concatenate([forecast.item, contents.item]), return_inverse=True)
        column, held_column = column[: len(forecast)], column[len(forecast) :]
        prices, at_edge, held_at_edge = Prices(seen, self.setup, item), forecast.cache < edges, contents.cache < edges

        # Demand and costs both have two layers, the hit itself and the gain, whose products add up to R.
        popularity = forecast.requests if forecast.popularity is None else forecast.popularity
        wanted = np.stack([s.popularity_weight * popularity, s.gain_weight * forecast.requests])
        demand = np.zeros((2, edges, len(item)))
        demand[:, forecast.cache[at_edge], column[at_edge]] = wanted[:, at_edge]
        since = np.full((edges, len(item)), np.inf)
        if s.marginal:
            since[contents.cache[held_at_edge], held_column[held_at_edge]] = contents.decision[held_at_edge]
        copies = np.bincount(held_column[~held_at_edge], minlength=len(item)) * s.marginal
        riders = np.flatnonzero(~at_edge)
        vehicle, theirs = forecast.cache[riders], column[riders]
        has = np.zeros(len(forecast) + 1, bool)
        has[forecast.rows(contents.cache[~held_at_edge], contents.item[~held_at_edge])] = s.marginal
        has = has[riders]
        # What a vehicle answers itself never reaches its edge node.
        cell = seen.terminals.cell[vehicle - edges]
        for layer in range(2):
            np.subtract.at(demand[layer], (cell[has], theirs[has]), wanted[layer, riders[has]])
        demand = np.maximum(demand, 0)

        terminals = occupied(seen)
        meeting = seen.terminals.peers[terminals].mean() / max((terminals < self.setup.caches - edges).sum(), 1)
        reach = _Reach(prices, self.setup.neighbours, since, copies, meeting)
        at_edges, for_peers = reach.edge_values(demand), reach.peer_value(demand)
        own = wanted[:, riders] * reach.cost_without_own(theirs, has)
        in_vehicles = own[0] + own[1] * self._usage(forecast, riders, prices.is_task[theirs])
        in_vehicles += for_peers[theirs] * reach.alone(copies[theirs] - has, theirs)
        # A vehicle with no row for an item is taken to want it as much as the average terminal does.
        typical = demand.sum(axis=1) / len(terminals) * reach.cost_without_own(np.arange(len(item)), False)
        anywhere = typical.sum(axis=0) + for_peers * reach.alone(copies, np.arange(len(item)))

        owners = np.arange(edges) if self.setup.caches == edges else np.arange(ANY_CACHE, edges)
        values = np.vstack([anywhere, at_edges])[owners + 1]
        return Scores(
            np.concatenate([np.repeat(owners, len(item)), vehicle]),
            np.concatenate([np.tile(item, len(owners)), item[theirs]]),
            np.concatenate([values.ravel(), in_vehicles]),
            per_request=self._per_request(forecast),
        )

    def _alone(self, seen: Observation, forecast: Forecast) -> Scores:
        """The same values, far more quickly, where there is no other cache."""
        s, prices = self.settings, Prices(seen, self.setup, forecast.item)
        popularity = forecast.requests if forecast.popularity is None else forecast.popularity
        value = s.popularity_weight * popularity + s.gain_weight * forecast.requests * (prices.miss - prices.edge)
        return Scores(forecast.cache, forecast.item, np.maximum(value, 0), per_request=self._per_request(forecast))

    def _per_request(self, forecast: Forecast) -> Array | None:
        s, after = self.settings, forecast.after_request
        return None if after is None else after * s.surprise_weight * (s.popularity_weight + s.gain_weight)

    def _usage(self, forecast: Forecast, rows: Array, is_task: Array) -> Array:
        use_time = forecast.use_time[rows] if self.settings.use_time and forecast.use_time is not None else 1.0
        use_count = forecast.use_count[rows] if self.settings.use_count and forecast.use_count is not None else 1.0
        return np.where(is_task, use_count, use_time)


def _rows(table: Any, wanted: Array) -> Any:
    columns, rows = {one.name: getattr(table, one.name) for one in fields(table)}, np.flatnonzero(wanted)
    return replace(table, **{name: column[rows] for name, column in columns.items() if column is not None})


class _Reach:
    """What a request would cost without a given copy, in view of the others. Arrays are (layer, cell, item).

    `since` orders the edge nodes' copies by age, and is infinite where there is none. Of two that cover for each other
    only the newer is discounted, or else both would be evicted at once.
    """

    def __init__(self, prices: Prices, neighbours: Array, since: Array, copies: Array, meeting: float) -> None:
        edges, held = len(since), np.isfinite(since)
        self._held, self._copies, self._shared = held, copies, ~prices.is_task
        self._neighbours, self._since = neighbours, since
        self._meeting = meeting
        """The chance that a given vehicle is within a requester's range."""
        self._miss = np.stack([np.ones(len(copies)), prices.miss])[:, None]
        self._edge, self._neighbour, self._nearby = (
            np.stack([np.zeros(len(copies)), price])[:, None]
            for price in (prices.edge, prices.neighbour, prices.nearby)
        )
        self._next_door = self._around(since, np.inf).min(axis=1, initial=np.inf)
        self._by_wire = np.where((self._next_door < since) & self._shared, self._neighbour, self._miss)
        self._uncovered = (~held).sum(axis=0) / edges
        self._uncovered_cost = (self._by_wire * ~held).sum(axis=1) / edges

    def _around(self, by_cell: Array, nobody: float) -> Array:
        """(cell, its neighbours, item)"""
        theirs: Array = np.vstack([by_cell, np.full_like(by_cell[:1], nobody)])[self._neighbours]
        return theirs

    def alone(self, copies: Array, column: Array) -> Array:
        """The chance that none of this many vehicles can answer."""
        chance: Array = np.exp(-self._meeting * copies * self._shared[column])
        return chance

    def edge_values(self, demand: Array) -> Array:
        alone = self.alone(self._copies, np.arange(len(self._copies)))
        own = (demand * (alone * self._by_wire + (1 - alone) * self._nearby - self._edge)).sum(axis=0)
        # A neighbouring cell gains only from the oldest copy within its reach.
        gain = (demand * (self._miss - self._neighbour)).sum(axis=0) * alone * self._shared * ~self._held
        lent = (self._around(gain, 0) * (self._since[:, None] <= self._around(self._next_door, 0))).sum(axis=1)
        values: Array = np.maximum(own, 0) + lent
        return values

    def peer_value(self, demand: Array) -> Array:
        """Of one vehicle's copy to other terminals, if it were the only one."""
        value: Array = (
            self._meeting * self._shared * (demand * ~self._held * (self._by_wire - self._nearby)).sum(axis=(0, 1))
        )
        return value

    def cost_without_own(self, column: Array, has: Array | bool) -> Array:
        """To a vehicle's riders, on average over the cells that it will pass."""
        alone, uncovered = self.alone(self._copies[column] - has, column), self._uncovered[column]
        nearby = (1 - alone) * uncovered * self._nearby[:, 0, column]
        cost: Array = (1 - uncovered) * self._edge[:, 0, column] + nearby + alone * self._uncovered_cost[:, column]
        return cost
