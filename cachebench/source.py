"""Builds the world of a run from its inputs. Runs that share a `Source` share the reading and the preparation."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cachebench.background import meanwhile
from cachebench.config.schema import STAGES, Config
from cachebench.config.units import parse_capacity
from cachebench.engine.limits import Limits, resolve_limits
from cachebench.inputs import Inputs
from cachebench.network.network import Network
from cachebench.registry import Registry
from cachebench.workload.loading import generate_trace, hash_input, read_trace
from cachebench.workload.prepare import Workload, prepare
from cachebench.workload.trace import Trace

_AFTER_PREPARING = {"policy", *STAGES, "capacity", "vehicle_capacity", "warmup", "slot", "prefetch_budget"}


@dataclass(frozen=True)
class World:
    """All of a run that no policy affects."""

    workload: Workload
    network: Network
    limits: Limits
    input: dict[str, Any]
    """What results.json records of the inputs."""
    seed_matters: bool


class Source:
    """Keeps the trace that it last read and the workload that it last prepared."""

    def __init__(self, inputs: Inputs) -> None:
        self.inputs = inputs
        self._read: tuple[object, Trace] | None = None
        self._prepared: tuple[object, Workload, str] | None = None

    def world(self, config: Config, registry: Registry) -> World:
        """Raises `InputError`."""
        key = {name: value for name, value in config.resolved.items() if name not in _AFTER_PREPARING}
        key["objects"] = parse_capacity("capacity", config.run.capacity).unit == "count"
        if self._prepared is None or self._prepared[0] != key:
            self._prepared = None
            trace = self._trace(config, registry)
            hashing = meanwhile(len(trace.item), hash_input, trace)
            self._prepared = key, prepare(trace, config), hashing.result()
        _, workload, input_hash = self._prepared
        path = self.inputs.trace
        return World(
            workload,
            Network(config.scenario, config.run.seed),
            resolve_limits(config, workload),
            {"path": str(path) if isinstance(path, Path) else None, "hash": input_hash, "requests": len(workload.item)},
            seed_matters=not config.traced or config.scenario.layout != "point",
        )

    def _trace(self, config: Config, registry: Registry) -> Trace:
        if self.inputs.trace is None:
            return generate_trace(config.workload, config.run.seed)
        settings = config.workload.settings
        if self._read is None or self._read[0] != settings:
            self._read = settings, read_trace(self.inputs.trace, settings, registry, self.inputs.features)
        return self._read[1]
