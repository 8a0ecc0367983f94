"""What each copy that could be prefetched is expected to earn and to cost, in the units of `Observation.price`.

A copy earns only its first use, because that request's miss would have brought it anyway. It costs its loading, its
bytes of the allowance, and the value of what it displaces until that use.
"""

import numpy as np

from cachebench.arrays import Array
from cachebench.sorting import picked
from cachebench.stages import Forecast, Observation, Scores, Setup
from cachebench.toolkit.prefetch import PrefetchValue
from cachebench.toolkit.room import Room
from cachebench_tgn_ddpg.settings import DdpgSettings

# How far a copy's expected use by other cells and vehicles is counted on.
_LENDING = 0.5


class Offers:
    """The copies that outscore what they would displace. `row` is in the scores, and all arrays are indexed alike."""

    def __init__(
        self,
        seen: Observation,
        forecast: Forecast,
        scores: Scores,
        setup: Setup,
        settings: DdpgSettings,
        byte_price: float,
    ) -> None:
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
            horizon=settings.trusted_slots,
            lending=_LENDING,
            least_saving=1e-9,
            miss_offset=1e-9,
            hit_reward=settings.hit_reward,
        )
        self.is_task, self.shared = prefetch.prices.is_task, prefetch.prices.shared
        self.miss, self.delay_s, self.discount = prefetch.miss, prefetch.delay_s, prefetch.source_saving
        self.load = seen.energy_price * prefetch.energy_j + byte_price * self.size_bytes
        self.forecast_row, self.demand, self.at_once = prefetch.forecast_row, prefetch.demand, prefetch.forecast_chance
        self.chance, self.earned, self._slots = prefetch.chance, prefetch.expected_saving, prefetch.wait_slots

    @property
    def cost(self) -> Array:
        cost: Array = self.load + self.displaced * self._slots
        return cost

    def queue(self, offer: Array) -> None:
        """If these are taken in turn, each displaces better copies than those before it in the same cache did."""
        displaced = self._room.displaced_in_turn(self.cache[offer], self.size_bytes[offer])
        self.displaced[offer] = np.minimum(displaced, 100 * self.value[offer])


def column(values: Array | None, row: Array, missing: float) -> Array:
    """Of a forecast, which may lack the column or the row."""
    return np.full(row.shape, float(missing)) if values is None else picked(values, row, missing)
