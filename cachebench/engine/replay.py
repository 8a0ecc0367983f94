"""Builds a policy's stages and drives them through a simulation."""

import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from cachebench.arrays import Array, read_only
from cachebench.config.schema import SLOT_STAGES, Config, Stage
from cachebench.dice import is_fresh, stream
from cachebench.engine import rules
from cachebench.engine.adapters import connect
from cachebench.engine.clock import Clock
from cachebench.engine.limits import Limits
from cachebench.engine.simulation import Simulation
from cachebench.errors import PolicyError, blaming
from cachebench.network import radio
from cachebench.network.network import Network
from cachebench.registry import load
from cachebench.stages import Forecast, Future, Observation, Plan, Scores, Setup
from cachebench.workload.prepare import Workload


class Replay:
    """One policy on one workload. `run` raises `PolicyError` if a plugin fails."""

    simulation: Simulation

    def __init__(self, config: Config, workload: Workload, network: Network, limits: Limits, clock: Clock) -> None:
        self._config, self._workload, self._network, self._limits, self._clock = (
            config,
            workload,
            network,
            limits,
            clock,
        )
        self._stages: dict[str, Any] = {}
        self._cursor = [0]
        self._dice: dict[str, np.random.Generator] = {}
        self.notes: list[str] = []
        self.logs: dict[str, list[tuple[int, float]]] = defaultdict(list)
        """For each logged name: (the row of the series that it followed, the value)."""

    @property
    def drew_dice(self) -> bool:
        """Whether any stage has used its random stream."""
        return any(not is_fresh(rng, self._config.run.seed, name) for name, rng in self._dice.items())

    def run(self, progress: Callable[[int], object] = lambda served: None) -> None:
        config = self._config
        with self._clock.timing("setup"):
            planners = [stage for group, stage in config.stages.items() if group in SLOT_STAGES]
            for stage in planners:
                with blaming(str(stage), input_errors_pass=True):
                    load(stage.component)
        with _threads(config.run.threads, needed=bool(planners)):
            with self._clock.timing("setup"):
                self._build(planners, progress)
            while True:
                with self._clock.timing("engine"):
                    seen = self.simulation.advance(self._min_requests())
                if seen is None:
                    return
                self._cursor[0] = self.simulation.tally.slots - 1
                self._plan(seen)

    def _build(self, planners: list[Stage], progress: Callable[[int], object]) -> None:
        for stage in planners:
            with blaming(str(stage), input_errors_pass=True):
                self._stages[stage.group] = load(stage.component)(stage.settings, self._setup(stage))
        stage = self._config.stages["updater"]
        updater = connect(stage, self._setup(stage))
        self.simulation = Simulation(
            self._workload,
            self._network,
            self._limits,
            self._config.run,
            updater,
            bool(planners),
            progress,
        )

    def _min_requests(self) -> int:
        waits = [0]
        for group, stage in self._stages.items():
            with blaming(str(self._config.stages[group])):
                waits.append(int(stage.min_requests))
        return max(waits)

    def _plan(self, seen: Observation) -> None:
        bounds = len(seen.used_bytes), len(seen.items)
        forecast, scores, plan = Forecast(), None, Plan()
        if "predictor" in self._stages:
            with self._judging("predictor"):
                forecast = rules.check_table(
                    self._call("predictor", "predict", seen), Forecast, "the forecast", *bounds
                )
        if "scorer" in self._stages:
            with self._judging("scorer"):
                scores = rules.check_table(self._call("scorer", "score", seen, forecast), Scores, "the scores", *bounds)
        if "placer" in self._stages:
            plan = self._call("placer", "place", seen, forecast, Scores() if scores is None else scores)
        with self._judging("placer"), self._clock.timing("engine"):
            self.simulation.apply(seen, plan, scores)

    def _call(self, group: str, method: str, *args: Any) -> Any:
        with self._clock.timing(group), blaming(str(self._config.stages[group])):
            return getattr(self._stages[group], method)(*args)

    @contextmanager
    def _judging(self, group: str) -> Iterator[None]:
        try:
            yield
        except rules.Illegal as illegal:
            raise PolicyError(f"{self._config.stages[group]} {illegal}") from None

    def _setup(self, stage: Stage) -> Setup:
        run, network, limits = self._config.run, self._network, self._limits
        half_range_db = radio.v2v_snr_db(network.radio, network.radio.v2v_range_m / 2)
        # Closures over plain containers, because a bound method would lead back to the workload.
        logs, notes, cursor = self.logs, self.notes, self._cursor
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
            has=self._workload.has,
            device=run.device,
            rng=self._dice.setdefault(name := f"policy/{stage.group}", stream(run.seed, name)),
            log=lambda name, value: logs[f"{stage.group}.{name}"].append((cursor[0], float(value))),
            note=lambda text: notes.append(f"{stage}: {text}"),
            future=self._future() if stage.component.oracle else None,
        )

    def _future(self) -> Future:
        w, count = self._workload, len(self._workload.item)
        place: dict[str, Array] = {"cell": np.empty(count, np.int32), "vehicle": np.empty(count, np.int32)}
        first = 0
        while first < count:
            links = self._network.links(w.time_s, w.user, first)
            for name, column in place.items():
                column[first : links.stop] = links.link[name]
            first = links.stop
        columns = {name: read_only(getattr(w, name)) for name in ("time_s", "item", "user", "size_bytes", "user_ids")}
        return Future(**columns, **place, true_rates=w.true_rates, item_ids=read_only(w.catalogue.ids))


@contextmanager
def _threads(count: int, needed: bool) -> Iterator[None]:
    """Fixes the thread counts of the numerical libraries that the stages have imported."""
    if not needed:
        yield
        return
    from threadpoolctl import threadpool_limits

    torch: Any = sys.modules.get("torch")
    usual = torch.get_num_threads() if torch else 0
    with threadpool_limits(count):
        try:
            if torch:
                torch.set_num_threads(count)
            yield
        finally:
            if torch:
                torch.set_num_threads(usual)
