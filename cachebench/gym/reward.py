"""What an episode has earned so far. A step's reward is the increase, so the rewards add up exactly."""

import numpy as np

from cachebench.engine.collectors import MetricsCollector
from cachebench.engine.replay import Replay
from cachebench.results.metrics import utility
from cachebench.stages import Plan


class Utility:
    """The utility so far, times the scored requests so far. Its steps are alike early and late in an episode."""

    def __init__(self, energy_weight: float) -> None:
        self._energy_weight = energy_weight

    def earned(self, tally: MetricsCollector) -> float:
        return int(tally.by_path["requests"].sum()) * utility(tally, self._energy_weight)


class Gain(Utility):
    """The same, less what the policy had earned by then with no placer. That takes out the luck of the requests."""

    def __init__(self, energy_weight: float, twin: Replay) -> None:
        super().__init__(energy_weight)
        twin.start()
        with twin.threads():
            while turn := twin.advance():
                twin.apply(turn, Plan())
        # The twin may plan at other times, but its busy slots are the same.
        tally, names = twin.simulation.collector, ("delay_s", "energy_j")
        spent = np.column_stack([tally.series[name].cumsum() for name in names])
        self._spent = spent - (spent[-1] - [tally.by_path[name].sum() for name in names])

    def earned(self, tally: MetricsCollector) -> float:
        total, weight = tally.totals[0], self._energy_weight
        bare = np.array([total["uncached_delay_s"], total["uncached_energy_j"]])
        saved = np.divide(bare - self._spent[tally.slots - 1], bare, np.zeros(2), where=bare > 0)
        return super().earned(tally) - int(tally.by_path["requests"].sum()) * float(saved @ [1 - weight, weight])
