"""`clairvoyant`, an oracle: sees the requests of the next busy slot, and falls back on `decay` for what comes after."""

import numpy as np

from cachebench.arrays import Array, pair_keys, split_keys
from cachebench.stages import Forecast, Observation, slot_of
from cachebench.toolkit.presence import audiences
from cachebench_baselines.counts import Table
from cachebench_baselines.decay import Decay
from cachebench_baselines.settings import ClairvoyantSettings


class Clairvoyant(Decay):
    settings: ClairvoyantSettings
    tunable = (*Decay.tunable, "background")

    def wanted(self, seen: Observation) -> tuple[Array, Array]:
        future, first, slot_s = self.setup.future, self.counts.clock, self.setup.slot_s
        assert future
        end_s = (slot_of(float(future.time_s[first]), slot_s) + 1) * slot_s
        coming = slice(first, np.searchsorted(future.time_s, end_s))
        cache, request = audiences(future.cell[coming], future.vehicle[coming])
        item = future.item[coming][request]
        # Even an oracle can place only the items that are known.
        self._coming = pair_keys(cache, item)[item < len(seen.items)]
        return split_keys(self._coming)[1], self._coming

    def refine(self, seen: Observation, table: Table, share: Array, rate: Array, after_request: Array) -> Forecast:
        self.min_requests = self.settings.min_requests
        count = np.bincount(np.searchsorted(table.keys, self._coming), minlength=len(share))
        later = self.settings.background * share * rate[table.cache]
        return Forecast(table.cache, table.item, count + later, self.settings.background * after_request, count > 0)
