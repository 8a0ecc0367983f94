"""`epsilon_greedy`: goes by decayed popularity, but with chance epsilon gives an item's standing to a random one."""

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
        """Any known item can be explored, not only the candidates."""
        return self.setup.rng.integers(len(seen.items), size=self.settings.candidates // 4), NOTHING

    def refine(self, seen: Observation, table: Table, share: Array, rate: Array, after_request: Array) -> Forecast:
        rng = self.setup.rng
        dealt = np.flatnonzero(rng.random(len(share)) < self.settings.epsilon)
        share[dealt] = share[dealt[np.lexsort((rng.random(len(dealt)), table.cache[dealt]))]]
        return super().refine(seen, table, share, rate, after_request)
