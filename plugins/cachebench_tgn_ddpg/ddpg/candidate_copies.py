"""The copies that could be prefetched, with the expected saving and cost of each in the units of `Observation.price`.

`PrefetchValue` gives the saving. The cost is the energy of loading the copy, the delay that this imposes on others,
the price of its bytes of the allowance, and the value of what it displaces until its first use.
"""

import numpy as np

from cachebench.arrays import Array
from cachebench.sorting import picked
from cachebench.stages import Forecast, Observation, Scores, Setup
from cachebench.toolkit.backhaul import BackhaulLoad
from cachebench.toolkit.prefetch import PrefetchValue, slots_for_uses
from cachebench.toolkit.presence import cells_of_caches
from cachebench.toolkit.room import Room
from cachebench_tgn_ddpg.settings import DdpgSettings

# The weight of a copy's expected use by other cells and vehicles, where its own audience's use has the weight 1.
_LENDING = 0.5


class CandidateCopies:
    """The copies that outscore what they would displace. `row` is each one's row in the scores."""

    def __init__(
        self,
        seen: Observation,
        forecast: Forecast,
        scores: Scores,
        setup: Setup,
        settings: DdpgSettings,
        byte_price: float,
        backhaul: BackhaulLoad | None,
    ) -> None:
        self._seen, self._setup, self._backhaul = seen, setup, backhaul
        self._room = Room(seen, scores, setup.capacity_bytes)
        surplus = self._room.surplus()
        self.row = row = np.flatnonzero(surplus > 0)
        self.cache, self.item, self.value = scores.cache[row], scores.item[row], scores.value[row]
        self.size_bytes, self.displaced = seen.items.size_bytes[self.item], self.value - surplus[row]

        prefetch = PrefetchValue(
            seen,
            setup,
            forecast,
            self.cache,
            self.item,
            self.value,
            horizon=max(settings.trusted_slots, slots_for_uses(seen, setup, forecast, settings.trusted_uses)),
            lending=_LENDING,
            least_saving=1e-9,
            miss_offset=1e-9,
            hit_reward=settings.hit_reward,
            backhaul=backhaul,
        )
        self.is_task, self.shared = prefetch.prices.is_task, prefetch.prices.shared
        self.miss, self.delay_s, self.discount = prefetch.miss, prefetch.delay_s, prefetch.source_saving
        self.load = seen.energy_price * prefetch.energy_j + prefetch.imposed + byte_price * self.size_bytes
        self.forecast_row = prefetch.forecast_row
        self.demand = prefetch.demand
        self.forecast_chance = prefetch.forecast_chance
        self.chance, self.earned = prefetch.chance, prefetch.expected_saving
        self._slots = prefetch.wait_slots * prefetch.repricing
        rewarded_slots = settings.horizon * seen.requests.busy_slots(setup.slot_s)
        soon = np.maximum(-np.expm1(-rewarded_slots * prefetch.rate), self.forecast_chance)
        self.earned_later = np.maximum(self.chance - soon, 0) * prefetch.saving
        """The part of `earned` that comes too late for a reward to include it."""

    @property
    def cost(self) -> Array:
        cost: Array = self.load + self.displaced * self._slots
        return cost

    def displace_in_turn(self, copy: Array) -> None:
        """Revises `displaced` for taking these copies in order, so that later ones evict more valuable items."""
        displaced = self._room.displaced_in_turn(self.cache[copy], self.size_bytes[copy])
        self.displaced[copy] = np.minimum(displaced, 100 * self.value[copy])

    def queue_in_turn(self, leader: Array, places: Array) -> None:
        """Adds to `load` the delay imposed by fetching these copies in order.

        Each row of `places` has the copies that could be taken in place of its leader, or -1. They pay the same.
        """
        if not self._backhaul:
            return
        from_cloud = (self.discount == 0) & ~self.is_task
        cell = cells_of_caches(self._seen, self._setup)[self.cache[leader]]
        imposed = self._backhaul.imposed_in_turn(self._seen, cell, (self.size_bytes * from_cloud)[leader])
        pair, place = np.nonzero((places >= 0) & from_cloud[places])
        self.load[places[pair, place]] += np.minimum(imposed, 10 * self.earned[leader])[pair]


def column(values: Array | None, row: Array, missing: float) -> Array:
    """Picks rows of a forecast's column, with `missing` where the forecast lacks the column or the row."""
    return np.full(row.shape, float(missing)) if values is None else picked(values, row, missing)
