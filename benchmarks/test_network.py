"""LRU in networks of caches: 10 million requests in each scenario, and a large ring road beside a tenth of it."""

import statistics

import pytest

import cachebench
from benchmarks import processes

LARGE = {"edges": 100, "vehicles": 10_000, "items": 1_000_000, "requests": 10_000_000}
SETTINGS = {
    "defaults": [],
    "zipf": ["workload=zipf"],
    "zipf, small caches": ["workload=zipf", "capacity=1000", "vehicle_capacity=20"],
}


@pytest.mark.parametrize("scenario", ["vehicular", "fog", "sites"])
@pytest.mark.parametrize("source", ["generated", "file"])
def test_ten_million_requests(benchmark, zipf_file, source, scenario):
    settings = {"requests": 10_000_000} if source == "generated" else {"trace": zipf_file, "capacity": 1000}
    result = benchmark.pedantic(cachebench.run, ("lru",), settings | {"scenario": scenario}, rounds=3, warmup_rounds=1)
    assert result.metrics["hits"]
    benchmark.extra_info.update(workload_s=result.timing["workload_s"], engine_s=result.timing["engine_s"])


@pytest.mark.parametrize("settings", SETTINGS)
def test_a_hundred_edge_nodes(benchmark, target, settings):
    """Runs whole processes.

    Times include generating the workload, but not start-up, which would favour the large run.
    """
    seconds, peaks = {1: [], 10: []}, []

    def run(divisor):
        sizes = [f"{name}={value // divisor}" for name, value in LARGE.items()]
        cost, result = processes.cachebench_run("policy=lru", *sizes, *SETTINGS[settings])
        assert all(result["metrics"]["served_by"].values())
        seconds[divisor].append(result["timing"]["total_s"])
        peaks.append(cost.peak_bytes)

    run(10)
    seconds[10].clear()
    benchmark.pedantic(run, (1,), setup=lambda: run(10), rounds=3)
    large_ns, tenth_ns = (
        1e9 * statistics.median(seconds[divisor]) * divisor / LARGE["requests"] for divisor in (1, 10)
    )
    benchmark.extra_info.update(ns_per_request=large_ns, tenth_ns_per_request=tenth_ns)
    target(f"lru at 100 edge nodes ({settings}): peak GB", max(peaks) / 1e9, at_most=4)
    target(f"lru at 100 edge nodes ({settings}): time a request over a tenth's", large_ns / tenth_ns, at_most=2)
