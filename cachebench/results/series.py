"""The time series of a run: a row for each slot that had a request, with the numbers that the stages logged."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from cachebench.arrays import Array

if TYPE_CHECKING:
    from cachebench.engine.collectors import MetricsCollector

Logs = dict[str, list[tuple[int, float]]]
_COPIED = ("requests", "hits", "scored_requests", "requested_bytes", "backhaul_bytes", "prefetch_bytes", "energy_j")
COLUMNS = ("time_s", *_COPIED, "delay_mean_s")
"""The columns that the series of every finished run has. Logged numbers add more."""


def series_columns(collector: MetricsCollector, logs: Logs) -> dict[str, Array]:
    rows = collector.series
    columns = {"time_s": rows["slot"] * collector.slot_s} | {name: rows[name].copy() for name in _COPIED}
    columns["delay_mean_s"] = rows["delay_s"] / rows["requests"]
    for name, entries in logs.items():
        row, value = np.array(entries).T
        counts, sums = (np.bincount(row.astype(int), weights, len(rows)) for weights in (None, value))
        columns[name] = np.divide(sums, counts, out=np.full(len(rows), np.nan), where=counts > 0)
    return columns


def summarise_logs(logs: Logs) -> dict[str, dict[str, float | None]]:
    """Returns the count, mean, min, max and last value of each log. JSON has no NaN, so non-finite values are None."""
    summaries: dict[str, dict[str, float | None]] = {}
    for name, entries in logs.items():
        values = np.array(entries)[:, 1]
        figures = {"mean": values.mean(), "min": values.min(), "max": values.max(), "last": values[-1]}
        summaries[name] = {"count": len(values)}
        summaries[name] |= {key: float(value) if np.isfinite(value) else None for key, value in figures.items()}
    return summaries
