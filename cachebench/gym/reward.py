"""The cumulative reward of an episode. A step's reward is the increase in it, so the rewards add up exactly."""

import numpy as np

from cachebench.engine.collectors import MetricsCollector
from cachebench.engine.replay import Replay
from cachebench.results.metrics import utility
from cachebench.stages import Plan


class Utility:
    """Cumulative reward: the utility so far times the number of scored requests so far.

    The factor keeps a step's reward on the same scale early and late in an episode.
    """

    def __init__(self, energy_weight: float) -> None:
        self._energy_weight = energy_weight

    def earned(self, collector: MetricsCollector) -> float:
        return int(collector.by_path["requests"].sum()) * utility(collector, self._energy_weight)


class Gain(Utility):
    """Cumulative reward: that of `Utility`, minus what the same policy had earned by then with no placer.

    `baseline` is that second run, on the same requests. Subtracting it reduces the variance that the requests cause.
    """

    def __init__(self, energy_weight: float, baseline: Replay) -> None:
        super().__init__(energy_weight)
        baseline.start()
        with baseline.threads():
            while placer_input := baseline.advance():
                baseline.apply(placer_input, Plan())
        # The baseline may plan at other times, but the same slots have requests, so the two series line up by row.
        # The series include the warm-up and the totals do not, so the warm-up's cost is subtracted.
        collector, names = baseline.simulation.collector, ("delay_s", "energy_j")
        cumulative = np.column_stack([collector.series[name].cumsum() for name in names])
        self._baseline_cost = cumulative - (cumulative[-1] - [collector.by_path[name].sum() for name in names])

    def earned(self, collector: MetricsCollector) -> float:
        total, weight = collector.totals[0], self._energy_weight
        uncached = np.array([total["uncached_delay_s"], total["uncached_energy_j"]])
        saved = np.divide(
            uncached - self._baseline_cost[collector.slots - 1], uncached, np.zeros(2), where=uncached > 0
        )
        return super().earned(collector) - int(collector.by_path["requests"].sum()) * float(
            saved @ [1 - weight, weight]
        )
