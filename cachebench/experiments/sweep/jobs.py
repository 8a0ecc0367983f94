"""Checks every run against its workload before the first one starts, and makes of each a job that can run anywhere."""

import copy
import json
import sys
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cache
from typing import Any

import xxhash

from cachebench.config.inputs import Inputs
from cachebench.config.registry import Registry
from cachebench.config.schema import Config
from cachebench.errors import InputError
from cachebench.experiments import IMPORTED_S
from cachebench.experiments.runner import validate
from cachebench.experiments.sweep.code import Code, Survey, top_level
from cachebench.experiments.sweep.grid import Cell
from cachebench.experiments.sweep.packing import SharedArrays, describe, pack
from cachebench.experiments.training import SavedWeights, check_training, read_weights
from cachebench.experiments.training.episodes import with_seed
from cachebench.experiments.world import Source, World
from cachebench.results.result import Result

HELD_BYTES = 2 << 30
"""Beyond this, workers prepare further workloads for themselves."""


@dataclass(frozen=True)
class Supply:
    """A source that has read its inputs and prepared a workload."""

    source: Source
    parcel: bytes
    """The same for another process, without its arrays."""


@dataclass(frozen=True)
class Origin:
    """Where a policy's code comes from."""

    code: Code
    loose: frozenset[str]
    """Modules that are not installed, such as a script. What a run uses of them is sent along with it."""
    digest: str
    bundled: bool
    """All of it comes with cachebench."""
    edited: bool
    """This process may not have it as it is on disk."""


@dataclass(frozen=True)
class Job:
    cell: Cell
    config: Config
    weights: SavedWeights | None
    origin: Origin
    supply: Supply
    limits: dict[str, Any]
    input: dict[str, Any]
    seed_matters: bool
    """Whatever the policy does."""
    workload_digest: str

    def with_seed(self, seed: int) -> "Job":
        return replace(self, config=_with_seed(self.config, seed))

    @property
    def fingerprint(self) -> str:
        """Of all that decides the result. Paths do not, since the contents of the files are in it."""
        config, hashes = self.config, {name: file["hash"] for name, file in self.input.get("files", {}).items()}
        facts = [self.cell.label, config.kind, config.resolved, self.input["hash"], hashes, self.workload_digest]
        facts += [self.limits, self.origin.digest, self.weights and self.weights.hash]
        return xxhash.xxh3_128_hexdigest(json.dumps(facts, sort_keys=True, default=str).encode())

    def failed(self, error: str) -> Result:
        """For a run that could not report on itself."""
        config = self.config
        names = config.policy, config.kind, config.scenario_name, config.run.seed
        result = Result(*names, config.overrides, config.resolved, self.limits, self.input, versions={}, notes=[])
        result = replace(result, label=self.cell.label, swept=self.cell.swept, seed_matters=self.seed_matters)
        return replace(result, status="failed", error=error)


class Planner:
    def __init__(self, inputs: Inputs, registry: Registry) -> None:
        self.hold = SharedArrays()
        self._source, self._registry, self._survey = Source(inputs), registry, Survey()
        self._weights: Callable[[str], SavedWeights] = cache(read_weights)
        self._origins: dict[object, Origin] = {}
        self._supply: Supply | None = None
        self._latest: Source | None = None
        self._workload: tuple[object, str] = None, ""

    def jobs(self, cells: Sequence[Cell]) -> list[Job]:
        """Those that share a workload are adjacent. Raises `InputError`.

        Where only the policy can make the seed matter, there is a job for the cell's first seed alone.
        """
        alike: dict[str, list[Cell]] = defaultdict(list)
        for cell in cells:
            terms, run = cell.config.resolved, cell.config.run
            alike[repr((terms["workload"], terms["scenario"], run.task_share, run.capacity.isdigit()))].append(cell)
        jobs = []
        for group in alike.values():
            firsts = [self._job(cell, cell.seeds[0]) for cell in group]
            later = [(seed, job) for job in firsts for seed in job.cell.seeds[1:]]
            jobs += firsts
            for seed, first in sorted(later, key=lambda pair: pair[0]):
                if first.seed_matters:
                    jobs.append(self._job(first.cell, seed))
                else:
                    check_training(_with_seed(first.config, seed), first.weights)
        return jobs

    def _job(self, cell: Cell, seed: int) -> Job:
        config = _with_seed(cell.config, seed)
        weights = None if config.run.weights is None else self._weights(config.run.weights)
        world, origin = self._source.world(config, self._registry), self._origin(config)
        validate(config, world, weights)
        supply, digest = self._supplied(origin), self._digest(world, origin)
        return Job(cell, config, weights, origin, supply, asdict(world.limits), world.input, world.seed_matters, digest)

    def _supplied(self, origin: Origin) -> Supply:
        """Once the hold is full, one last source goes in with its raw trace, and serves all the remaining jobs."""
        if self._supply is None or (self._latest and _moved_on(self._source, self._latest)):
            self._latest = copy.copy(self._source) if self.hold.size < HELD_BYTES else None
            source = self._source.prepared() if self._latest else copy.copy(self._source)
            self._supply = Supply(source, pack(source, origin.loose, self.hold))
        return self._supply

    def _digest(self, world: World, origin: Origin) -> str:
        """The workload itself stands for the code that read or generated it."""
        if self._workload[0] is not world.workload.item:
            self._workload = world.workload.item, describe(replace(world.workload, notes=()), origin.loose)[0]
        return self._workload[1]

    def _origin(self, config: Config) -> Origin:
        components = [stage.component for stage in (config.workload, *config.stages.values())]
        key = tuple((one.name, id(one.target), id(one.settings)) for one in components)
        if key not in self._origins:
            parts = [part for one in components for part in (one.target, one.settings) if part is not None]
            modules = {part.__module__ for part in parts if not isinstance(part, str)}
            loose = frozenset(name for name in modules if name in sys.modules and not self._survey.is_installed(name))
            try:
                digest, used = describe(components, loose)
            except Exception as error:
                raise InputError(
                    f"policy '{config.policy}' cannot be sent to a worker: {error}. Create that inside the stage."
                ) from error
            code = self._survey.code([part for part in parts if isinstance(part, str)], used)
            identity = repr([digest, sys.version, sorted(code.digests.items()), sorted(code.libraries.items())])
            packages = {top_level(part if isinstance(part, str) else part.__module__) for part in parts}
            edited = any(package.modified_s >= IMPORTED_S for package in code.packages.values())
            digest = xxhash.xxh3_128_hexdigest(identity.encode())
            self._origins[key] = Origin(code, loose, digest, packages <= self._survey.bundled, edited)
        return self._origins[key]


def _moved_on(source: Source, earlier: Source) -> bool:
    return any(value is not vars(earlier).get(name) for name, value in vars(source).items())


def _with_seed(config: Config, seed: int) -> Config:
    """Composing again would take longer than a small run."""
    return replace(with_seed(config, seed), overrides=config.overrides | {"seed": seed})
