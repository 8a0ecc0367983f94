"""A policy under test, and the runs of it that several checks share."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

from cachebench.config.compose import compose
from cachebench.config.inputs import Inputs
from cachebench.config.policies import portable
from cachebench.config.registry import Registry
from cachebench.config.schema import SLOT_STAGES, STAGES, Config
from cachebench.errors import InputError
from cachebench.experiments.world import Source, World
from cachebench.testing.conformance import workloads
from cachebench.testing.conformance.recording import Recording, record
from cachebench.workload.trace import Trace

GROWTH = 8
"""A policy that does not act on the first workload is given one this many times as long."""
MOST_SCALE = 100
_ALLOWED = (*STAGES, "seed", "device", "threads")
_WORKLOADS: dict[str, Callable[[int], Trace]] = {
    "vehicular": workloads.published,
    "fog": workloads.unannounced,
    "single": workloads.unannounced,
}


class Subject:
    """Raises `InputError` for a policy that cannot be composed. Nothing runs until a check asks."""

    def __init__(self, policy: Any, overrides: Mapping[str, Any], registry: Registry, scale: int = 1) -> None:
        if stray := [key for key in overrides if key.partition(".")[0] not in _ALLOWED]:
            raise InputError(
                f"{stray[0]} cannot be set here, since the checks bring their own workloads. "
                "Set only stages, their settings, seed, device or threads."
            )
        if not 1 <= scale <= MOST_SCALE:
            raise InputError(f"the scale must be from 1 to {MOST_SCALE}, not {scale}.")
        self._overrides, self._registry, self._least_scale = {"policy": portable(policy), **overrides}, registry, scale
        self.config = self.configured("vehicular")
        self.found: dict[object, Any] = {}
        """What one check has worked out that another needs."""

    def configured(self, scenario: str, **more: Any) -> Config:
        return compose(self._overrides | workloads.terms(scenario) | more, self._registry, traced=True)

    def world(self, config: Config, trace: Trace) -> World:
        return Source(Inputs(trace)).world(config, self._registry)

    def run(self, config: Config, trace: Trace, **options: Any) -> Recording:
        try:
            world = self.world(config, trace)
        except InputError as refusal:
            return Recording(fault="declined", message=str(refusal))
        return record(config, world, **options)

    def trace(self, scenario: str, scale: int | None = None) -> Trace:
        """An oracle may need the generator's rates, which only the published workload has."""
        make = workloads.published if self.config.kind == "oracle" else _WORKLOADS[scenario]
        return make(scale or self.scale)

    def usual(self, scenario: str, trace: Trace | None = None, weigh: bool = False) -> Recording:
        """A new run on the terms of the first."""
        return self.run(self.configured(scenario), trace or self.trace(scenario), lend_future=True, weigh=weigh)

    @cached_property
    def _first(self) -> tuple[int, dict[str, Recording]]:
        for scale in (self._least_scale, self._least_scale * GROWTH):
            runs = {scenario: self.usual(scenario, self.trace(scenario, scale), weigh=True) for scenario in _WORKLOADS}
            if any(run.fault not in (None, "declined") for run in runs.values()) or not self._idle(scale, runs):
                break
        return scale, runs

    @property
    def scale(self) -> int:
        return self._first[0]

    @property
    def first(self) -> dict[str, Recording]:
        """By scenario."""
        return self._first[1]

    @property
    def finished(self) -> dict[str, Recording]:
        return {scenario: run for scenario, run in self.first.items() if not run.fault}

    @cached_property
    def foreseen(self) -> dict[str, Recording]:
        """With other requests after the cut."""
        cut_s = workloads.cut_s(self.scale)
        traces = {scenario: workloads.with_another_future(self.trace(scenario), cut_s) for scenario in self.finished}
        return {scenario: self.usual(scenario, trace) for scenario, trace in traces.items()}

    @cached_property
    def again(self) -> dict[str, Recording]:
        """Like the first, after runs on other requests have had their chance to leave something behind."""
        self.foreseen  # noqa: B018
        return {scenario: self.usual(scenario) for scenario in self.finished}

    @property
    def idle(self) -> dict[str, str]:
        """The stages that in no scenario acted before the cut, or learned, with what each failed to do."""
        return self._idle(*self._first)

    def _idle(self, scale: int, runs: dict[str, Recording]) -> dict[str, str]:
        done, cut_s = [run for run in runs.values() if not run.fault], workloads.cut_s(scale)
        idle = {}
        for group in self.config.stages if done else ():
            if group in SLOT_STAGES and all(run.acted_s.get(group, cut_s) >= cut_s for run in done):
                idle[group] = "returned nothing but empty " + ("plans" if group == "placer" else "tables")
            elif all(group in run.unlearned for run in done):
                idle[group] = "never changed its weights"
        return idle
