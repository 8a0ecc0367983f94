"""The expected value of prefetching a copy, compared with waiting for a miss to bring it."""

import numpy as np

from cachebench.arrays import Array
from cachebench.sorting import picked
from cachebench.stages import Forecast, Observation, Setup
from cachebench.toolkit.backhaul import BackhaulLoad
from cachebench.toolkit.presence import cells_of_caches
from cachebench.toolkit.prices import Prices
from cachebench.toolkit.upstream import reaching

_LONGEST_HORIZON = 64


def slots_for_uses(seen: Observation, setup: Setup, forecast: Forecast, uses: float) -> float:
    """The slots in which the edge nodes' median copy, by bytes, is forecast to have so many uses, or at most 64.

    This is a horizon for prefetches that is short where room is scarce, and long where most copies lie idle.
    """
    contents, at_edge = seen.contents, ~setup.is_vehicle[seen.contents.cache]
    if not (uses and at_edge.any()):
        return 0.0
    rates = picked(forecast.requests, forecast.rows(contents.cache[at_edge], contents.item[at_edge]))
    rate = np.quantile(rates, 0.5, weights=contents.size_bytes[at_edge] + 1, method="inverted_cdf")
    return uses / max(float(rate), uses / _LONGEST_HORIZON)


class PrefetchValue:
    """What prefetching each (cache, item) copy is expected to save, in the units of `Observation.price`.

    A prefetch is credited with the copy's first use only, because without it that request would have missed and brought
    the item anyway. Requests are taken to be a Poisson process. Every array is indexed like `cache`, `item` and
    `score`, which is the scorer's value of holding the copy for a slot.

    - `horizon` is the number of slots over which the forecast is trusted.
    - `lending` is the weight, from 0 to 1, of the uses by other cells and vehicles that the score implies.
    - `least_saving` is a positive floor on the saving, by which the score is divided.
    - `miss_offset` is added to the price of a miss, for a caller that divides by that price.
    - `hit_reward` is added to the saving where the copy's source saves nothing, so that a miss becomes a hit.
    - `backhaul` prices that link by the misses' load: the present one for loading, and the usual one for the saving.
    """

    def __init__(
        self,
        seen: Observation,
        setup: Setup,
        forecast: Forecast,
        cache: Array,
        item: Array,
        score: Array,
        *,
        horizon: float,
        lending: float,
        least_saving: float,
        miss_offset: float = 0.0,
        hit_reward: float = 0.0,
        backhaul: BackhaulLoad | None = None,
    ) -> None:
        self.prices = prices = Prices(seen, setup, item, cache)
        self.delay_s, self.energy_j, self.source_saving = prices.loading(cache)
        """The three results of `Prices.loading`."""
        self.imposed = prices.imposed(cache, backhaul)
        """The price of the delay that loading the copy imposes on other transfers."""
        self.miss = prices.miss + miss_offset
        saving = np.maximum(self.miss - self.source_saving - prices.edge * ~setup.is_vehicle[cache], least_saving)
        if hit_reward:
            saving += hit_reward * (self.source_saving == 0)

        self.forecast_row = row = forecast.rows(cache, item)
        if setup.topology.is_graph:
            # Every request that a copy can serve reaches its cache, so the score implies no further uses.
            forecast, lending = reaching(seen, setup, forecast), 0
            row = forecast.rows(cache, item)
        self.demand = picked(forecast.requests, row)
        """The requests per slot that are forecast from the cache's own audience or, in a graph, to reach it."""
        # The score over the saving is the rate of uses by anyone, so its excess over the demand is others' uses.
        rate = self.demand + lending * np.maximum(score / saving - self.demand, 0) + 1e-12
        self.forecast_chance = np.zeros(len(row)) if forecast.chance is None else picked(forecast.chance, row)
        """The predictor's own `Forecast.chance`, or 0 where it gives none."""
        self.chance = np.maximum(-np.expm1(-horizon * rate), self.forecast_chance)
        """The probability that the copy is used within the horizon."""
        self.rate = rate
        """The uses per slot."""
        self.repricing = np.ones(len(row))
        """The factor that takes a saving or a score from the backhaul's recent slowdown to its usual load."""
        if backhaul and backhaul.is_shared:
            extra = (backhaul.usual_factor - seen.slowdown.backhaul)[cells_of_caches(seen, setup)[cache]]
            extra *= seen.delay_price * 8 * seen.items.size_bytes[item] / setup.costs.backhaul_bps
            self.repricing = np.maximum(1 + extra * ((self.source_saving == 0) & ~prices.is_task) / saving, 0)
        self.saving = saving * self.repricing
        self.expected_saving = self.chance * self.saving
        self.wait_slots = np.minimum(self.chance / rate, horizon)
        """The expected time to the first use or to the horizon, during which the copy displaces others."""
