"""The metrics of a run, from its tally. docs/results.md defines each."""

from typing import Any

from cachebench.engine.collectors import MetricsCollector
from cachebench.stages import Served

_PERCENTILES = (*range(1, 100), 99.2, 99.4, 99.5, 99.6, 99.7, 99.8, 99.9, 100)


def _spent(tally: MetricsCollector) -> tuple[float, float]:
    """Seconds and joules."""
    prefetch_j = float(tally.totals["prefetch_energy_j"][0])
    return float(tally.by_path["delay_s"].sum()), float(tally.by_path["energy_j"].sum()) + prefetch_j


def utility(tally: MetricsCollector, energy_weight: float) -> float:
    """Of the requests scored so far, and 0 before the first."""
    delay_s, energy_j = _spent(tally)
    bare_s, bare_j = float(tally.totals["uncached_delay_s"][0]), float(tally.totals["uncached_energy_j"][0])
    delay_saved = 1 - delay_s / bare_s if bare_s else 0.0
    energy_saved = 1 - energy_j / bare_j if bare_j else 0.0
    return (1 - energy_weight) * delay_saved + energy_weight * energy_saved


def compute_metrics(tally: MetricsCollector, used_prefetch_bytes: int, energy_weight: float) -> dict[str, Any]:
    paths, total = tally.by_path, dict(zip(tally.totals.dtype.names or (), tally.totals[0].item(), strict=True))
    hits, local_hits = paths[:, : Served.PENDING], paths[:, : Served.NEARBY_VEHICLE]
    requests, requested_bytes = int(paths["requests"].sum()), int(paths["requested_bytes"].sum())
    delay_s, energy_j = _spent(tally)
    delays_s = tally.delay_quantiles([percent / 100 for percent in _PERCENTILES])
    percentiles_s = dict(zip(map(str, _PERCENTILES), delays_s, strict=True))
    by_cause_j = {path.name.lower(): float(paths["energy_j"][:, path].sum()) for path in Served}
    metrics = {
        "requests": requests,
        "hits": int(hits["requests"].sum()),
        "hit_ratio": int(hits["requests"].sum()) / requests,
        "local_hit_ratio": int(local_hits["requests"].sum()) / requests,
        "byte_hit_ratio": int(hits["requested_bytes"].sum()) / requested_bytes,
        "delay_mean_s": delay_s / requests,
        "delay_p95_s": percentiles_s["95"],
        "delay_p99_s": percentiles_s["99"],
        "deadline_miss_ratio": total["deadline_misses"] / requests,
        "energy_j": energy_j,
        "requested_bytes": requested_bytes,
        "backhaul_bytes": total["backhaul_bytes"],
        "prefetch_bytes": total["prefetch_bytes"],
        "prefetch_energy_j": total["prefetch_energy_j"],
        "prefetch_unused_ratio": 1 - used_prefetch_bytes / total["prefetch_bytes"] if total["prefetch_bytes"] else 0.0,
        "satisfaction": total["satisfaction"] / total["rated"] if total["rated"] else None,
        "utility": utility(tally, energy_weight),
        "served_by": {path.name.lower(): int(paths["requests"][:, path].sum()) for path in Served},
    }
    for kind, theirs in zip(("download", "task"), paths, strict=True):
        count = int(theirs["requests"].sum())
        metrics[f"{kind}_requests"] = count
        metrics[f"{kind}_delay_mean_s"] = float(theirs["delay_s"].sum()) / count if count else None
        metrics[f"{kind}_energy_j"] = float(theirs["energy_j"].sum())
    metrics["energy_by_cause_j"] = by_cause_j | {"prefetching": total["prefetch_energy_j"]}
    metrics["delay_percentiles_s"] = percentiles_s
    return metrics
