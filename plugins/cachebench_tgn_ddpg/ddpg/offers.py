"""What each copy that could be prefetched is expected to earn and to cost, in the units of `Observation.price`.

A copy earns only its first use, because that request's miss would have brought it anyway. It costs its loading, its
bytes of the allowance, and the value of what it displaces until that use.
"""

import numpy as np

from cachebench.arrays import Array
from cachebench.sorting import picked
from cachebench.stages import Forecast, Observation, Scores, Setup
from cachebench.toolkit.prices import Prices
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

        prices = Prices(seen, setup, self.item)
        self.delay_s, energy_j, self.discount = prices.loading(self.cache)
        self.miss, self.is_task, self.shared = prices.miss + 1e-9, prices.is_task, prices.shared
        self.load = seen.energy_price * energy_j + byte_price * self.size_bytes
        saving = np.maximum(self.miss - self.discount - prices.edge * (self.cache < setup.edges), 1e-9)
        saving += settings.hit_reward * (self.discount == 0)

        self.forecast_row = forecast.rows(self.cache, self.item)
        self.demand = column(forecast.requests, self.forecast_row, 0)
        rate = self.demand + _LENDING * np.maximum(self.value / saving - self.demand, 0) + 1e-12
        self.at_once = column(forecast.chance, self.forecast_row, 0)
        self.chance = np.maximum(-np.expm1(-settings.trusted_slots * rate), self.at_once)
        self.earned, self._slots = self.chance * saving, np.minimum(self.chance / rate, settings.trusted_slots)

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
