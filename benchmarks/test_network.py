"""The time a request takes on the ring road, at the default size and at two large ones."""

import pytest

from cachebench.inputs import Inputs
from cachebench.registry import Registry
from cachebench.runner import execute
from cachebench.source import Source

SIZES = {
    "default": {"requests": 10_000_000, "items": 1_000_000},
    "a tenth": {"requests": 1_000_000, "items": 100_000, "edges": 10, "vehicles": 1000},
    "large": {"requests": 10_000_000, "items": 1_000_000, "edges": 100, "vehicles": 10_000},
}


@pytest.mark.parametrize("size", SIZES)
def test_lru_on_the_road(benchmark, size):
    """The workload is generated once, in the warm-up round."""
    source, registry = Source(Inputs()), Registry()
    overrides = SIZES[size] | {"policy": "lru", "workload": "zipf", "capacity": 1000, "vehicle_capacity": 20}
    result, failure = benchmark.pedantic(execute, (overrides, source, registry), rounds=3, warmup_rounds=1)
    assert failure is None and result.metrics["hits"]
    benchmark.extra_info["ns_per_request"] = 1e9 * benchmark.stats["median"] / overrides["requests"]
