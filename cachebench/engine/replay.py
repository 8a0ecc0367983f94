"""Builds a policy's stages and drives them through a simulation."""

import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, NamedTuple

import numpy as np

from cachebench.arrays import Array, read_only
from cachebench.config.registry import load
from cachebench.config.schema import SLOT_STAGES, Config
from cachebench.engine import method_typos, validation
from cachebench.engine.adapters import connect
from cachebench.engine.clock import Clock
from cachebench.engine.future import future_of
from cachebench.engine.limits import Limits
from cachebench.engine.simulation import Simulation
from cachebench.errors import InputError, PolicyError, blaming
from cachebench.network import radio
from cachebench.network.network import Network
from cachebench.rng import is_fresh, stream
from cachebench.stages import Forecast, Future, Misfit, Observation, Plan, Scores, Setup, Weights
from cachebench.workload.prepare import Workload


class PlacerInput(NamedTuple):
    """What the placer decides from."""

    seen: Observation
    forecast: Forecast
    scores: Scores


class Replay:
    """One policy on one workload. It raises `PolicyError` if a plugin fails.

    `run` does it all. To make the plans yourself, call `start`, and then `advance` and `apply` in inputs.
    """

    simulation: Simulation

    def __init__(
        self,
        config: Config,
        workload: Workload,
        network: Network,
        limits: Limits,
        clock: Clock,
        weights: Mapping[str, Mapping[str, Array]] | None = None,
        episode: int = 0,
    ) -> None:
        """`weights` are by stage. A training `episode` counts from 1, has stream_name of its own, and is never frozen."""
        self._config, self._workload, self._network, self._limits = config, workload, network, limits
        self._clock, self._weights, self._episode = clock, {} if weights is None else weights, episode
        self._frozen = config.run.frozen and not episode
        self.stages: dict[str, Any] = {}
        """The slot stages, once built."""
        self._cursor = [0]
        self._controller: Any = None
        self._rngs: dict[str, np.random.Generator] = {}
        self.notes: list[str] = []
        self.logs: dict[str, list[tuple[int, float]]] = defaultdict(list)
        """For each logged name: (the row of the series that it followed, the value)."""

    @property
    def used_randomness(self) -> bool:
        """Whether any stage has used its random stream."""
        return any(not is_fresh(rng, self._config.run.seed, name) for name, rng in self._rngs.items())

    def run(self, progress: Callable[[int], object] = lambda served: None) -> None:
        self.start(progress)
        with self.threads():
            while inputs := self.advance():
                self.apply(inputs, self._call("placer", "place", *inputs) if "placer" in self.stages else Plan())
                del inputs  # Or two plans' tables would be in memory at once.
        if void := self.simulation.void_results:
            self.notes.append(f"{void:,} prefetches of results were void, because no cache within reach had them.")
        if self._frozen:
            for group, arrays in self.weights().items():
                with self._validating(group):
                    validation.check_unchanged(self._weights.get(group, {}), arrays)

    def start(self, progress: Callable[[int], object] = lambda served: None) -> None:
        config = self._config
        with self._clock.timing("setup"):
            kinds = {}
            for group in filter(config.stages.__contains__, SLOT_STAGES):
                with self._blaming(group, building=True):
                    kinds[group] = load(config.stages[group].component)
            with self.threads():
                for group, kind in kinds.items():
                    with self._blaming(group, building=True):
                        self.stages[group] = kind(config.stages[group].settings, self._setup(group))
                with self._blaming("updater", building=True):
                    updater = load(config.stages["updater"].component)
                with self._reporting_misfit("updater"), self._validating("updater"):
                    method_typos.check_method_names(updater)
                    validation.check_compiled_calls(updater)
                    self._updater = connect(config.stages["updater"], self._setup("updater"))
                self.simulation = Simulation(
                    self._workload, self._network, self._limits, config.run, self._updater, bool(kinds), progress
                )
            self._controller = None  # Building may have imported more.

    def threads(self) -> AbstractContextManager[None]:
        """The stages must be called within this, and it knows only of the libraries that `start` has imported."""
        if not self._config.stages.keys() & SLOT_STAGES:
            return nullcontext()
        from threadpoolctl import ThreadpoolController

        self._controller = self._controller or ThreadpoolController()
        return _threads(self._config.run.threads, self._controller)

    def advance(self) -> PlacerInput | None:
        """Serves requests up to the next plan, then forecasts and scores. Returns None once the last is served."""
        with self._clock.timing("engine"):
            seen = self.simulation.advance(self._min_requests())
        if seen is None:
            return None
        self._cursor[0] = self.simulation.collector.slots - 1
        bounds = len(seen.used_bytes), len(seen.items)
        forecast, scores = Forecast(), Scores()
        if "predictor" in self.stages:
            forecast = self._call("predictor", "predict", seen)
            with self._validating("predictor"):
                forecast = validation.check_table(forecast, Forecast, "the forecast", *bounds)
        if "scorer" in self.stages:
            scores = self._call("scorer", "score", seen, forecast)
            with self._validating("scorer"):
                scores = validation.check_table(scores, Scores, "the scores", *bounds)
        return PlacerInput(seen, forecast, scores)

    def apply(self, inputs: PlacerInput, plan: Plan) -> None:
        with self._validating("placer"), self._clock.timing("engine"):
            self.simulation.apply(inputs.seen, plan, inputs.scores if "scorer" in self.stages else None)

    def weights(self) -> dict[str, dict[str, Array]]:
        """Of each stage that has any, laid over those that it was given. An updater's are those of all its caches."""
        found: dict[str, dict[str, Array]] = {}
        built = [*self.stages.items(), *(("updater", one) for one in self._updater.built.values())]
        for group, stage in built:
            if callable(getattr(stage, "weights", None)):
                with self.threads(), self._blaming(group):
                    arrays = stage.weights()
                with self._validating(group):
                    found[group] = validation.check_weights(arrays, beside=found.get(group, {}))
        return {group: {**self._weights.get(group, {}), **arrays} for group, arrays in found.items()}

    def _min_requests(self) -> int:
        waits = [0]
        for group, stage in self.stages.items():
            with self._blaming(group):
                waits.append(int(stage.min_requests))
        return max(waits)

    def _call(self, group: str, method: str, *args: Any) -> Any:
        with self._clock.timing(group), self._blaming(group):
            return getattr(self.stages[group], method)(*args)

    @contextmanager
    def _blaming(self, group: str, building: bool = False) -> Iterator[None]:
        with self._reporting_misfit(group), blaming(str(self._config.stages[group]), input_errors_pass=building):
            yield

    @contextmanager
    def _reporting_misfit(self, group: str) -> Iterator[None]:
        """A stage may build its model late, and so find only in mid-run that its weights do not fit."""
        try:
            yield
        except (Misfit, PolicyError) as error:
            if not isinstance(misfit := error if isinstance(error, Misfit) else error.__cause__, Misfit):
                raise
            whose = f"in {self._config.run.weights}" if self._config.run.weights else "from the last episode"
            raise InputError(
                f"the weights {whose} do not fit {self._config.stages[group]}: {misfit}. "
                "Train on a workload with the same columns and features."
            ) from None

    @contextmanager
    def _validating(self, group: str) -> Iterator[None]:
        try:
            yield
        except validation.Illegal as illegal:
            raise PolicyError(f"{self._config.stages[group]} {illegal}") from None

    def _setup(self, group: str) -> Setup:
        stage, run, network, limits = self._config.stages[group], self._config.run, self._network, self._limits
        stream_name = f"policy/{group}/episode {self._episode}" if self._episode else f"policy/{group}"
        half_range_db = radio.v2v_snr_db(network.radio, network.radio.v2v_range_m / 2)
        # Closures over plain containers, because a bound method would lead back to the workload.
        logs, notes, cursor = self.logs, self.notes, self._cursor

        def log(name: str, value: float) -> None:
            entry = cursor[0], float(value)  # First, so that a bad value leaves no empty log behind.
            logs[f"{group}.{name}"].append(entry)

        return Setup(
            edges=network.edges,
            capacity_bytes=read_only(limits.capacities(network.edges, network.vehicles)),
            unit_bytes=self._workload.unit_bytes,
            edge_xy=read_only(network.edge_xy.copy()),
            neighbours=read_only(network.neighbours.copy()),
            costs=network.costs,
            v2v_bps=radio.rate_bps(network.radio, half_range_db, 1.0),
            slot_s=limits.slot_s,
            energy_weight=run.energy_weight,
            prefetch_budget=run.prefetch_budget,
            policy_offloads=run.offloading == "policy",
            shares_downloads=run.shares_downloads,
            shares_results=run.shares_results,
            has=self._workload.has,
            device=run.device,
            rng=self._rngs.setdefault(stream_name, stream(run.seed, stream_name)),
            log=log,
            note=lambda text: notes.append(f"{stage}: {text}"),
            future=self._future() if stage.component.oracle else None,
            weights=Weights(self._weights.get(group)),
            frozen=self._frozen,
        )

    def _future(self) -> Future:
        return future_of(self._workload, self._network)


@contextmanager
def _threads(count: int, pools: Any) -> Iterator[None]:
    """Fixes the thread counts of the numerical libraries that the stages have imported."""
    torch: Any = sys.modules.get("torch")
    usual = torch.get_num_threads() if torch else 0
    with pools.limit(limits=count):
        try:
            if torch:
                torch.set_num_threads(count)
            yield
        finally:
            if torch:
                torch.set_num_threads(usual)
