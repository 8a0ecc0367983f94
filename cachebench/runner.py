"""One run from end to end: compose, read, replay, measure. The command line and the Python API both call it."""

import platform
from collections.abc import Callable, Mapping
from dataclasses import asdict
from functools import cache
from importlib.metadata import version
from typing import Any

from tqdm import tqdm

from cachebench.config.compose import compose
from cachebench.engine.clock import Clock
from cachebench.engine.replay import Replay
from cachebench.errors import PolicyError
from cachebench.registry import Registry
from cachebench.results.metrics import compute_metrics
from cachebench.results.result import Result
from cachebench.results.series import series_columns, summarise_logs
from cachebench.source import Source

_LIBRARIES = ("numpy", "numba", "hydra-core", "scikit-learn", "torch", "torch-geometric")
_version = cache(version)


def execute(
    overrides: Mapping[str, Any],
    source: Source,
    registry: Registry,
    say: Callable[[str], None] | None = None,
) -> tuple[Result, PolicyError | None]:
    """Raises `InputError`. A policy's failure is returned, beside a result that records it.

    With `say`, which is given lines for the user, a long run also shows a progress bar on a terminal.
    """
    clock, tell = Clock(), say or (lambda line: None)
    with clock.watching_compiler(lambda: tell("Compiling. This happens once, after an install or an edit.")):
        config = compose(overrides, registry, **source.inputs.given)
        with clock.timing("workload"):
            world = source.world(config, registry)
        workload, limits = world.workload, world.limits
        replay = Replay(config, workload, world.network, limits, clock)
        failure, requests = None, len(workload.item)
        with tqdm(
            total=requests, unit=" requests", unit_scale=True, delay=2, leave=False, disable=None if say else True
        ) as bar:
            try:
                replay.run(bar.update)
            except PolicyError as error:
                failure = error
    result = Result(
        policy=config.policy,
        kind=config.kind,
        scenario=config.scenario_name,
        seed=config.run.seed,
        overrides=config.overrides,
        config=config.resolved,
        limits=asdict(limits),
        input=world.input,
        versions={"python": platform.python_version(), **registry.versions, **{n: _version(n) for n in _LIBRARIES}},
        notes=[*workload.notes, *replay.notes],
        seed_matters=world.seed_matters or replay.drew_dice,
        logs=summarise_logs(replay.logs),
    )
    if failure:
        result.status, result.error = "failed", str(failure)
    else:
        tally, used_prefetch_bytes = replay.simulation.tally, int(replay.simulation.machine.run["used_prefetch_bytes"])
        result.metrics = compute_metrics(tally, used_prefetch_bytes, config.run.energy_weight)
        result.columns = series_columns(tally, replay.logs)
    result.timing = clock.report()
    return result, failure
