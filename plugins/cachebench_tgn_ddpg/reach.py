"""What a request would cost without a given copy, in view of the other copies within its reach.

Of two edge nodes' copies that cover for each other only the newer is discounted, or else both would be evicted at once.
"""

import numpy as np

from cachebench.arrays import Array, chunks, pair_keys, split_keys
from cachebench.jit import as_index, inline, kernel
from cachebench.sorting import Ranks, distinct, positions
from cachebench.stages import Contents, Forecast, Observation, Setup
from cachebench.toolkit.presence import chance_of_meeting, occupied
from cachebench.toolkit.prices import Prices

# Of an edge node and an item, where every one of them gets a score.
_MOST_PAIRS = 1 << 21
# Items do not affect each other, so they are taken in blocks of about this many pairs.
_BLOCK_PAIRS = 1 << 15
# What is known of each item: four prices, the chance that no vehicle can answer, and whether it travels between caches.
_MISS, _EDGE, _NEIGHBOUR, _NEARBY, _ALONE, _SHARED = range(6)
# An item's sums over the cells: those with no copy, what a request costs in them, the demand in all, and what those
# with no copy would gain from a vehicle that was always within range.
_LACKING, _HIT_COST, _GAIN_COST, _HITS, _GAINS, _FOR_PEERS = range(6)
# A block's tables by cell and item: the age of its copy and of the oldest next door, and its gain from one there.
_SINCE, _NEXT_DOOR, _GAIN = range(3)


class EdgeRows:
    """The (edge node, item) pairs to score, in order: all or, if that is too many, those held or forecast."""

    def __init__(self, items: Ranks, edges: int, forecast: Forecast, contents: Contents) -> None:
        self.items, self._keys = items, None
        if edges * len(items) <= _MOST_PAIRS:
            self.cache, self.column = np.repeat(np.arange(edges), len(items)), np.tile(np.arange(len(items)), edges)
        else:
            listed = (table.keys[: np.searchsorted(table.keys, edges << 32)] for table in (forecast, contents))
            self._keys = distinct(*listed, ascending=True)
            self.cache, item = split_keys(self._keys)
            self.column = items.of(item)

    def __len__(self) -> int:
        return len(self.cache)

    def find(self, cache: Array, item: Array) -> Array:
        """The row of each pair, or -1."""
        if self._keys is not None:
            return positions(self._keys, pair_keys(cache, item))
        row: Array = cache * np.int64(len(self.items)) + self.items.of(item)
        return row


class Reach:
    """`demand` is (layer, row). A hit as such is worth 1 in the first layer, and the second is in prices."""

    def __init__(self, seen: Observation, setup: Setup, rows: EdgeRows, demand: Array, marginal: bool) -> None:
        contents, edges, items = seen.contents, setup.edges, rows.items
        since, copies = np.full(len(rows), np.inf), np.zeros(len(items), np.int64)
        if marginal:
            split = int(np.searchsorted(contents.keys, edges << 32))
            decision = contents.decision.take(contents.rows_at(np.arange(split)))
            since[rows.find(*split_keys(contents.keys[:split]))] = decision
            for part in chunks(len(contents) - split):
                np.add.at(copies, items.of(split_keys(contents.keys[split:][part])[1]), 1)

        prices, meeting = Prices(seen, setup, items.values), chance_of_meeting(seen, setup)
        self.is_task, shared = prices.is_task, prices.shared
        # The chance that no other vehicle can answer, for a vehicle that lacks the item and for one that has it.
        alone = np.exp(-meeting * np.maximum(copies - np.arange(2)[:, None], 0) * shared)
        facts = np.stack([prices.miss, prices.edge, prices.neighbour, prices.nearby, alone[0], shared])
        self.at_edges, sums = np.empty(len(rows)), np.zeros((6, len(items)))
        first = np.searchsorted(rows.cache, np.arange(edges + 1))
        block = np.zeros((3, edges + 1, max(16, min(_BLOCK_PAIRS // edges, len(items)))))
        neighbours = np.where(setup.neighbours < 0, edges, setup.neighbours).astype(np.int64)
        bounds = np.column_stack([first[:-1], first[:-1], first[1:]])
        _sweep(neighbours, bounds, rows.column, demand, since, facts, block, self.at_edges, sums)

        uncovered, hit_cost, gain_cost = sums[:_HITS] / edges
        self._typical = sums[_HITS:_FOR_PEERS] / len(occupied(seen))
        self._in_vehicle = np.empty((len(items), 2, 3))
        for has, chance in enumerate(alone):
            hit, gain, lent = self._in_vehicle[:, has].T
            hit[:] = chance * hit_cost
            gain[:] = (1 - uncovered) * prices.edge + (1 - chance) * uncovered * prices.nearby + chance * gain_cost
            lent[:] = meeting * shared * sums[_FOR_PEERS] * chance

    def in_vehicle(self, column: Array, has: Array) -> Array:
        """What each layer of its riders' demand would cost, on average over the cells, and its worth to others."""
        found: Array = self._in_vehicle.reshape(-1, 3).take(2 * column + has, axis=0)
        return found.T

    def in_any_vehicle(self) -> Array:
        """By item. A vehicle with no row for one is taken to want it as much as the average terminal does."""
        hit, gain, lent = self._in_vehicle[:, 0].T
        value: Array = self._typical[0] * hit + self._typical[1] * gain + lent
        return value


@kernel
def _sweep(
    neighbours: Array,
    bounds: Array,
    column: Array,
    demand: Array,
    since: Array,
    facts: Array,
    block: Array,
    values: Array,
    sums: Array,
) -> None:
    """Writes each row's value, and each item's sums over the cells.

    `bounds` is, for each cell, its first row twice and then the row after its last. `since` orders the copies by age,
    and is infinite where there is none. `block` is scratch space, with one more cell for the padding in `neighbours`.
    """
    edges, width = len(neighbours), block.shape[2]
    for low in range(0, sums.shape[1], width):
        count = min(width, sums.shape[1] - low)
        for cell in range(edges + 1):
            for k in range(count):
                block[_SINCE, cell, k], block[_NEXT_DOOR, cell, k], block[_GAIN, cell, k] = np.inf, np.inf, 0.0
        for cell in range(edges):
            row = bounds[cell, 0] = bounds[cell, 1]
            while row < bounds[cell, 2] and column[as_index(row)] < low + count:
                block[_SINCE, cell, as_index(column[as_index(row)] - low)] = since[as_index(row)]
                row += 1
            bounds[cell, 1] = row

        for cell in range(edges):
            for other in neighbours[cell]:
                for k in range(count):
                    block[_NEXT_DOOR, cell, k] = min(block[_NEXT_DOOR, cell, k], block[_SINCE, other, k])
            for k in range(count):
                item = as_index(low + k)
                lacks, hit, price = _by_wire(block, facts, cell, k, item)
                sums[_LACKING, item] += lacks
                sums[_HIT_COST, item] += lacks * hit
                sums[_GAIN_COST, item] += lacks * price
            for row in range(as_index(bounds[cell, 0]), as_index(bounds[cell, 1])):
                item, k = as_index(column[row]), as_index(column[row] - low)
                lacks, hit, price = _by_wire(block, facts, cell, k, item)
                alone, hits, gains = facts[_ALONE, item], demand[0, row], demand[1, row]
                saving = alone * price + (1 - alone) * facts[_NEARBY, item] - facts[_EDGE, item]
                values[row] = max(hits * (alone * hit) + gains * saving, 0.0)
                lent = hits + gains * (facts[_MISS, item] - facts[_NEIGHBOUR, item])
                block[_GAIN, cell, k] = lent * alone * facts[_SHARED, item] * lacks
                sums[_HITS, item] += hits
                sums[_GAINS, item] += gains
                sums[_FOR_PEERS, item] += hits * lacks * hit

        for cell in range(edges):
            for row in range(as_index(bounds[cell, 0]), as_index(bounds[cell, 1])):
                item, k, lent = as_index(column[row]), as_index(column[row] - low), 0.0
                # A neighbouring cell gains only from the oldest copy within its reach.
                for other in neighbours[cell]:
                    lent += block[_GAIN, other, k] * (since[row] <= block[_NEXT_DOOR, other, k])
                values[row] += lent
                lacks, _, price = _by_wire(block, facts, cell, k, item)
                sums[_FOR_PEERS, item] += demand[1, row] * lacks * (price - facts[_NEARBY, item])


@inline
def _by_wire(block: Array, facts: Array, cell: int, k: int, item: int) -> tuple[float, float, float]:
    """1 if the cell has no copy. Then what a request there costs, in each layer, given the older copies next door."""
    since, miss, neighbour = block[_SINCE, cell, k], facts[_MISS, item], facts[_NEIGHBOUR, item]
    covered = (block[_NEXT_DOOR, cell, k] < since) & (facts[_SHARED, item] > 0)
    return 1.0 if since == np.inf else 0.0, 0.0 if covered else 1.0, neighbour if covered else miss
