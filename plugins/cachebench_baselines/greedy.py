"""The placer `greedy`: prefetches the copies that gain most over waiting for a miss to bring them.

A prefetched copy earns only its first use, because after that request the updater would have had it anyway. It costs
the energy of loading it, and the value of the copies that it displaces until then.
"""

import numpy as np

from cachebench.arrays import Array, pair_keys
from cachebench.stages import Copies, Forecast, Observation, Placer, Plan, Scores
from cachebench.toolkit.presence import cells_of_caches
from cachebench.toolkit.prices import Prices
from cachebench.toolkit.room import Room, affordable
from cachebench_baselines.settings import GreedySettings

_SURE = 0.99


class Greedy(Placer):
    settings: GreedySettings

    def place(self, seen: Observation, forecast: Forecast, scores: Scores) -> Plan:
        if seen.allowance_bytes <= 0:
            return Plan()
        room = Room(seen, scores, self.setup.capacity_bytes)
        surplus = room.surplus()
        row = np.flatnonzero(surplus > 0)
        cache, item = scores.cache[row], scores.item[row]
        prices = Prices(seen, self.setup, item)
        _, energy_j, discount = prices.loading(cache)
        saving = np.maximum(prices.miss - discount - prices.edge * (cache < self.setup.edges), 1e-12)
        chance, slots = self._first_use(forecast, cache, item, scores.value[row] / saving)
        earned = chance * saving - (1 + self.settings.margin) * seen.energy_price * energy_j
        gain = earned - (scores.value[row] - surplus[row]) * slots

        best = np.flatnonzero(gain > 0)
        best = best[np.argsort(-gain[best], kind="stable")]
        # Scores take the other copies as fixed. So an item gets one new copy, or one a cell where its use is sure.
        place = np.where(chance[best] > _SURE, cells_of_caches(seen, self.setup)[cache[best]], -1)
        best = best[np.unique(pair_keys(place, item[best]), return_index=True)[1]]
        size_bytes = seen.items.size_bytes[item]
        best = best[np.argsort(-gain[best] / size_bytes[best], kind="stable")]

        # Each copy displaces better ones than the copies before it in the same cache did.
        displaced = room.displaced_in_turn(cache[best], size_bytes[best])
        best = best[earned[best] > displaced * slots[best]]
        best = best[affordable(cache[best], size_bytes[best], seen.allowance_bytes, self.setup.capacity_bytes)]
        return Plan(prefetch=Copies(cache[best], item[best]))

    def _first_use(self, forecast: Forecast, cache: Array, item: Array, uses: Array) -> tuple[Array, Array]:
        """The chance of a use within the horizon, and the expected slots until then.

        `uses` is the rate that a copy's score amounts to, with what it gives to others.
        """
        row, horizon = forecast.rows(cache, item), self.settings.horizon
        own = np.append(forecast.requests, 0)[row]
        rate = own + self.settings.lending * np.maximum(uses - own, 0) + 1e-12
        chance = -np.expm1(-horizon * rate)
        if forecast.chance is not None:
            chance = np.maximum(chance, np.append(forecast.chance, 0)[row])
        return chance, np.minimum(chance / rate, horizon)
