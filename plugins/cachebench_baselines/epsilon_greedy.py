"""`epsilon_greedy`: decayed popularity, with a share epsilon of each cache's estimates shuffled among their items."""

import numpy as np

from cachebench.arrays import Array
from cachebench.stages import Forecast, Observation
from cachebench_baselines.counts import Table
from cachebench_baselines.decay import NOTHING, Decay
from cachebench_baselines.settings import EpsilonGreedySettings


class EpsilonGreedy(Decay):
    settings: EpsilonGreedySettings
    tunable = (*Decay.tunable, "epsilon")

    def wanted(self, seen: Observation) -> tuple[Array, Array]:
        """Adds random items, so that any known item can be explored and not only the candidates."""
        return self.setup.rng.integers(len(seen.items), size=self.settings.candidates // 4), NOTHING

    def refine(self, seen: Observation, table: Table, share: Array, rate: Array, after_request: Array) -> Forecast:
        rng = self.setup.rng
        shuffled = np.flatnonzero(rng.random(len(share)) < self.settings.epsilon)
        share[shuffled] = share[shuffled[np.lexsort((rng.random(len(shuffled)), table.cache[shuffled]))]]
        return super().refine(seen, table, share, rate, after_request)
