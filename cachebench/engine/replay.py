"""The loop of plans: serve requests up to a slot boundary, call the slot stages, and apply their plan."""

from collections.abc import Callable
from typing import Any, NamedTuple

from cachebench.engine import validation
from cachebench.engine.local.nodes import LocalNodes
from cachebench.engine.plugin_collectors import PluginCollectors
from cachebench.engine.policy_stages import PolicyStages
from cachebench.engine.simulation import Simulation
from cachebench.stages import Forecast, Observation, Plan, Scores


class PlacerInput(NamedTuple):
    """The arguments of the placer's `place` method."""

    seen: Observation
    forecast: Forecast
    scores: Scores


class Replay(PolicyStages):
    """One run of one policy on one workload. It raises `PolicyError` if a plugin fails.

    `run` performs the whole run. To make the plans yourself, call `start`, and then `advance` and `apply` in turn.
    """

    simulation: Simulation
    plugin_metrics: dict[str, float | None]
    _plugin_collectors: PluginCollectors | None = None

    def run(self, progress: Callable[[int], object] = lambda served: None, collect: bool = False) -> None:
        """With `collect`, the plugins' collectors watch the run, and `plugin_metrics` then has their metrics."""
        with self._clock.timing("setup"):
            self._plugin_collectors = PluginCollectors(self._config.collectors if collect else (), self._setup)
        self.start(progress)
        with self.threads():
            while inputs := self.advance():
                self.apply(inputs, self._ask("placer", "place", Plan, *inputs) if "placer" in self.stages else Plan())
                del inputs  # Otherwise two plans' tables would be in memory at once.
        self.plugin_metrics = self._plugin_collectors.metrics()
        if void := self.simulation.void_results:
            self.notes.append(f"{void:,} prefetches of results were void, because no cache within reach had them.")
        self.notes += self._weight_notes()
        if self._frozen:
            for group, arrays in self.weights().items():
                given = self._stage_weights[group]
                with self._validating(group):
                    validation.check_unchanged({**given, **given.started_fresh}, arrays)

    def start(self, progress: Callable[[int], object] = lambda served: None) -> None:
        """Builds the stages and the simulation. `progress` is called with the size of each block that is served."""
        with self._clock.timing("setup"):
            self._build()
            parts = self._workload, self._network, self._limits, self._config.run, self._plugins, self._routing()
            self.simulation = Simulation(*parts, bool(self.stages), self._plugin_collectors, progress)
            self._nodes = LocalNodes(self._local, self.simulation, not self._reroutes) if self._local else None

    def advance(self) -> PlacerInput | None:
        """Serves requests up to the next plan, then forecasts and scores. Returns None when no request is left."""
        with self._clock.timing("engine"):
            seen = self.simulation.advance(self._min_requests())
            if seen and self._nodes:
                self._nodes.observe(seen)
        if seen is None:
            return None
        self._series_row[0] = self.simulation.busy_slots - 1
        bounds = len(seen.used_bytes), len(seen.items)
        forecast, scores = Forecast(), Scores()
        if "predictor" in self.stages:
            forecast = self._ask("predictor", "predict", Forecast, seen)
            with self._validating("predictor"):
                forecast = validation.check_table(forecast, Forecast, "the forecast", *bounds)
        if "scorer" in self.stages:
            scores = self._ask("scorer", "score", Scores, seen, forecast)
            with self._validating("scorer"):
                scores = validation.check_table(scores, Scores, "the scores", *bounds)
        return PlacerInput(seen, forecast, scores)

    def apply(self, inputs: PlacerInput, plan: Plan) -> None:
        with self._validating("placer"), self._clock.timing("engine"):
            self.simulation.apply(inputs.seen, plan, inputs.scores if "scorer" in self.stages else None)
            if self._nodes:
                self._nodes.send(inputs.seen.time_s)

    def _ask(self, group: str, method: str, kind: type, seen: Observation, *tables: Any) -> Any:
        """Returns a stage's answer for the whole network. That of a local stage is merged from its edge nodes'."""
        answer = self._call(group, method, seen, *tables)
        if not (self._nodes and group in self._local):
            return answer
        with self._validating(group), self._clock.timing("engine"):
            return self._nodes.merge(group, kind, answer, seen)

    def _min_requests(self) -> int:
        """The number of new requests that the next plan must wait for: the most that any stage asks for."""
        waits = [0]
        for group, stage in self.stages.items():
            with self._blaming(group):
                waits.append(int(stage.min_requests))
        return max(waits)
