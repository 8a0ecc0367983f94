"""`thompson`: each cache acts on a draw from the posterior of each item's request rate.

The posterior is a Gamma around `decay`'s estimate, and narrows as the item's decayed count grows. Unlike the bandit of
the caching papers, it sees requests for items that it does not hold, as every policy here does.
"""

import numpy as np

from cachebench.arrays import Array
from cachebench.stages import Forecast, Observation
from cachebench_baselines.counts import OVERALL, Table
from cachebench_baselines.decay import Decay
from cachebench_baselines.settings import ThompsonSettings


class Thompson(Decay):
    settings: ThompsonSettings
    tunable = (*Decay.tunable, "confidence")

    def refine(self, seen: Observation, table: Table, share: Array, rate: Array, after_request: Array) -> Forecast:
        weights = self.mixtures[0].weights[OVERALL]
        counts = table.shares()[:, OVERALL] * self.counts.everyone.totals(self.counts.clock)
        shape = self.settings.confidence * (1 + np.average(counts, axis=1, weights=weights))
        return super().refine(seen, table, share * self.setup.rng.gamma(shape) / shape, rate, after_request)
