"""Turns some of a workload's items into computing tasks."""

from dataclasses import replace

import numpy as np

from cachebench.arrays import Array
from cachebench.config.schema import Config
from cachebench.errors import InputError
from cachebench.rng import stream
from cachebench.workload.demand import Demand, PendingDemand


def with_tasks(downloads: PendingDemand, config: Config, notes: list[str]) -> Demand | None:
    """Returns the demand with some items turned into computing tasks, or None if there are no tasks.

    A task's size in the trace becomes the size of its input. What a cache holds is the task's result.
    """
    given, ratio = downloads.trace.cycles, config.scenario.demand.result_ratio
    cycles = (
        _random_cycles(downloads, config, notes) if given is None else _trace_cycles(given, downloads, config, notes)
    )
    if cycles is None:
        return None
    catalogue, size_bytes, is_task = downloads.catalogue, downloads.size_bytes, cycles > 0
    catalogue = replace(catalogue, input_bytes=catalogue.size_bytes * is_task, cycles=cycles)
    if downloads.sizes is not None:
        size_bytes = _with_results(size_bytes, is_task[downloads.item], ratio)
        catalogue = replace(catalogue, size_bytes=_with_results(catalogue.size_bytes, is_task, ratio))
    if catalogue.stated_bytes is not None:
        catalogue = replace(catalogue, stated_bytes=_with_results(catalogue.stated_bytes, is_task, ratio))
    return Demand(downloads.time_s, downloads.item, size_bytes, catalogue)


def task_share(config: Config) -> float:
    """Returns the share of items that are drawn at random to be computing tasks."""
    if config.run.task_share is not None:
        return config.run.task_share
    return 0.0 if config.traced else config.scenario.demand.task_share


def _with_results(size_bytes: Array, is_task: Array, result_ratio: float) -> Array:
    return np.where(is_task, np.ceil(size_bytes * result_ratio).astype(np.int64), size_bytes)


def _random_cycles(downloads: PendingDemand, config: Config, notes: list[str]) -> Array | None:
    run, demand = config.run, config.scenario.demand
    if not (share := task_share(config)):
        return None
    if config.traced:
        notes.append(f"A random {share:.0%} of the items are treated as computing tasks.")
    first_bytes = downloads.catalogue.size_bytes
    is_task = stream(run.seed, "tasks").random(len(first_bytes)) < share
    variation = stream(run.seed, "cycles").lognormal(0, demand.cycles_spread, len(is_task))
    cycles: Array = 8 * demand.cycles_per_bit * variation * (first_bytes * is_task)
    return cycles


def _trace_cycles(given: Array, downloads: PendingDemand, config: Config, notes: list[str]) -> Array | None:
    """Returns each item's cycles as its first request states them, or None if the run has no tasks."""
    if config.run.task_share:
        raise InputError("the trace has tasks of its own. Leave out task_share, or ignore them: columns.cycles=none.")
    if not config.scenario.has_radio or config.run.task_share == 0:
        remedy = "Leave out task_share" if config.scenario.has_radio else "Use scenario=vehicular"
        notes.append(f"The cycles are not used, and every request is a download. {remedy} to compute the tasks.")
        return None
    item, first, _ = downloads.numbered
    if first is None:
        raise InputError("cycles cannot be combined with publication times: they would be known before any request.")
    given = np.nan_to_num(given.astype(np.float64))
    cycles: Array = given[first]
    notes.append(
        f"{np.count_nonzero(cycles):,} items have cycles, and are computing tasks. Their sizes are taken for their "
        f"inputs, and a result for {100 * config.scenario.demand.result_ratio:g}% of that where sizes count."
    )
    if differing := np.count_nonzero(cycles[item] != given):
        notes.append(f"{differing:,} requests give other cycles than their item's first request, whose cycles hold.")
    return cycles if cycles.any() else None
