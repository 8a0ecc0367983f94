"""Builds a policy's stages, calls them, and reports a failure as the fault of the stage that caused it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from typing import Any

import numpy as np

from cachebench.arrays import Array, read_only
from cachebench.config.registry import load
from cachebench.config.schema import SLOT_STAGES, Config, Stage
from cachebench.config.units import parse_bytes
from cachebench.engine import method_typos, validation
from cachebench.engine.adapters import RequestPlugins
from cachebench.engine.calls import METHODS
from cachebench.engine.clock import Clock
from cachebench.engine.future import future_of
from cachebench.engine.limits import Limits
from cachebench.engine.local.nodes import LocalNodes, LocalStage
from cachebench.engine.routing_tables import Routing, build_routing, searched_nodes
from cachebench.engine.thread_limit import ThreadLimit
from cachebench.errors import InputError, PolicyError, blaming
from cachebench.network import radio
from cachebench.network.network import Network
from cachebench.network.topology import Tier
from cachebench.rng import is_fresh, stream
from cachebench.stages import Future, Misfit, Setup, Weights
from cachebench.workload.prepare import Workload


class PolicyStages:
    """The stages of one policy in one run: those that run on each request, and any slot stages."""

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
        """`weights` holds the arrays that each stage starts from.

        `episode` counts training episodes from 1, and is 0 in a scored run. An episode has its own random streams, and
        is never frozen.
        """
        self._config, self._workload, self._network, self._limits = config, workload, network, limits
        self._clock, self._weights, self._episode = clock, {} if weights is None else weights, episode
        self._stage_weights: dict[str, Weights] = {}
        """The `Setup.weights` of each stage that has been built."""
        self._frozen = config.run.frozen and not episode
        self.stages: dict[str, Any] = {}
        """The slot stages by group, once they are built. A local one is a `LocalStage`."""
        self._local: dict[str, LocalStage] = {}
        self._nodes: LocalNodes | None = None
        self._reroutes = False
        """Whether the strategy changes which caches a request asks."""
        self._series_row = [0]
        """The latest row of the time series, in a list that each stage's `log` function shares."""
        self._thread_limit = ThreadLimit(config.run.threads)
        self._rngs: dict[str, np.random.Generator] = {}
        self.notes: list[str] = []
        self.logs: dict[str, list[tuple[int, float]]] = defaultdict(list)
        """For each logged name, its entries as (the latest row of the time series, the value)."""

    @property
    def used_randomness(self) -> bool:
        """Whether any stage has used its random stream."""
        return any(not is_fresh(rng, self._config.run.seed, name) for name, rng in self._rngs.items())

    def threads(self) -> AbstractContextManager[None]:
        """A context that limits the threads of numerical libraries. The slot stages must be called within it."""
        return self._thread_limit.applied() if self._config.stages.keys() & SLOT_STAGES else nullcontext()

    def weights(self) -> dict[str, dict[str, Array]]:
        """The current weights of each stage that has any, merged over those that it was given.

        The weights of an updater or an admission rule are gathered from all its caches, and those of a local stage from
        all its edge nodes and its coordinator.
        """
        found: dict[str, dict[str, Array]] = {}
        on_request = [
            (group, one) for group, adapter in self._plugins.adapters.items() for one in adapter.built.values()
        ]
        central = [(group, stage) for group, stage in self.stages.items() if group not in self._local]
        local = [(group, one) for group, stage in self._local.items() for one in stage.parts]
        for group, stage in [*central, *local, *on_request]:
            if callable(getattr(stage, "weights", None)):
                with self.threads(), self._blaming(group):
                    arrays = stage.weights()
                with self._validating(group):
                    found[group] = validation.check_weights(arrays, other_caches=found.get(group, {}))
        return {group: {**self._weights.get(group, {}), **arrays} for group, arrays in found.items()}

    def _weight_notes(self) -> list[str]:
        """Where each stage's model differs from the weights that it was given, which is known once it has run."""
        stages, given = self._config.stages, self._stage_weights
        return [f"{stages[group]}: {text}" for group in given for text in given[group].differences()]

    def _build(self) -> None:
        """Builds every stage. The slot stages are imported first, so that the thread limit finds their libraries."""
        config, kinds = self._config, {}
        for group in filter(config.stages.__contains__, SLOT_STAGES):
            with self._blaming(group, building=True):
                kinds[group] = load(config.stages[group].component)
        with self.threads():
            self._build_slot_stages(kinds)
            self._plugins = RequestPlugins(config.stages, self._network.topology)
            for group in filter(config.stages.__contains__, METHODS):
                with self._blaming(group, building=True):
                    kind = load(config.stages[group].component)
                with self._reporting_misfit(group), self._validating(group):
                    method_typos.check_method_names(kind, group)
                    validation.check_compiled_calls(kind, group)
                    self._plugins.connect(config.stages[group], self._setup(config.stages[group]))
        self._thread_limit.forget_libraries()  # The stages' constructors may have imported more.

    def _build_slot_stages(self, kinds: Mapping[str, Any]) -> None:
        is_local = False
        for group, kind in kinds.items():
            stage, declared = self._config.stages[group], getattr(kind, "local", None)
            is_local = declared if isinstance(declared, bool) else is_local
            if is_local and stage.component.oracle:
                raise InputError(f"{stage} is an oracle, and so cannot be local. Give its class local = False.")
            with self._blaming(group, building=True):
                if is_local:
                    built = LocalStage(kind, stage.settings, self._setup(stage), partial(self._rng, group))
                    self.stages[group] = self._local[group] = built
                else:
                    self.stages[group] = kind(stage.settings, self._setup(stage))
        central = [str(self._config.stages[group]) for group in kinds if group not in self._local]
        if self._local and central:
            self.notes.append(
                f"The policy is only partly local: {' and '.join(central)} can see every edge node, free of charge."
            )

    def _routing(self) -> Routing:
        searches = {}
        if (strategy := self._plugins.strategy.built.get(0)) is not None:
            with self._blaming("strategy", building=True):
                searches = {node: strategy.search(node) for node in searched_nodes(self._network)}
        self._reroutes = self._plugins.has_home or any(asked is not None for asked in searches.values())
        if self._reroutes and "placer" in self.stages:
            self.notes.append(
                f"{self._config.stages['strategy']} changes which caches a request asks, and the placer is not told. "
                "It may prefetch to caches that are never asked: see prefetch_unused_ratio."
            )
        slice_bytes = parse_bytes("slice", self._config.run.slice)
        with self._validating("strategy"):
            return build_routing(self._network, self._workload, self._plugins, searches, slice_bytes)

    def _call(self, group: str, method: str, *args: Any) -> Any:
        with self._clock.timing(group), self._blaming(group):
            if self._nodes and group in self._local:
                return self._nodes.call(group, method, *args)
            return getattr(self.stages[group], method)(*args)

    @contextmanager
    def _blaming(self, group: str, building: bool = False) -> Iterator[None]:
        """Reports an exception as this stage's failure. While `building`, a stage may still refuse its input."""
        with self._reporting_misfit(group), blaming(str(self._config.stages[group]), input_errors_pass=building):
            yield

    @contextmanager
    def _reporting_misfit(self, group: str) -> Iterator[None]:
        """Reports weights that do not fit a stage's model as the user's error, and not the plugin's.

        This can happen in mid-run, because a stage may build its model late.
        """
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
        """Reports a rule that this stage has broken as a `PolicyError` that names the stage."""
        try:
            yield
        except validation.Illegal as illegal:
            raise PolicyError(f"{self._config.stages[group]} {illegal}") from None

    def _rng(self, group: str, edge: int | None = None) -> np.random.Generator:
        """A stage's random stream or, with `edge`, that of a local stage at this edge node."""
        name = (
            f"policy/{group}" + f"/episode {self._episode}" * bool(self._episode) + f"/edge {edge}" * (edge is not None)
        )
        return self._rngs.setdefault(name, stream(self._config.run.seed, name))

    def _setup(self, stage: Stage) -> Setup:
        group, run, network, limits = stage.group, self._config.run, self._network, self._limits
        half_range_db = radio.v2v_snr_db(network.radio, network.radio.v2v_range_m / 2)
        # The stage gets closures over plain containers. A bound method would let it reach the coming requests.
        logs, notes, series_row = self.logs, self.notes, self._series_row

        def log(name: str, value: float) -> None:
            entry = series_row[0], float(value)  # Converted first, so that a bad value creates no empty log.
            logs[f"{group}.{name}"].append(entry)

        def note(text: str) -> None:
            # The instances of a local stage often have the same thing to say.
            if (sentence := f"{stage}: {text}") not in notes:
                notes.append(sentence)

        return Setup(
            edges=network.edges,
            capacity_bytes=read_only(limits.capacities(network)),
            is_vehicle=read_only(network.cache_tier == Tier.VEHICLE),
            terminal=read_only(network.cache_terminal.copy()),
            topology=network.topology.read_only_copy(),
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
            rng=self._rng(group),
            log=log,
            note=note,
            future=self._future() if stage.component.oracle else None,
            weights=self._stage_weights.setdefault(group, Weights(self._weights.get(group))),
            frozen=self._frozen,
        )

    def _future(self) -> Future:
        return future_of(self._workload, self._network)
