"""What a percentage of capacity is a percentage of, and the limit on the bytes requested."""

from dataclasses import dataclass

import numpy as np
import pytest
from pytest import approx

import cachebench
from cachebench import Component, hookimpl
from cachebench.config.compose import compose
from cachebench.config.registry import Registry
from cachebench.workload import topical
from cachebench.workload.trace import Trace

MB = 1_000_000


def capacity_bytes(**overrides):
    return cachebench.run("lru", warmup=0, **overrides).limits["capacity_bytes"]


@pytest.mark.parametrize(("seed", "zipf", "requests"), [(0, 0.6, 3000), (1, 1.4, 3000), (2, 3, 10)])
def test_a_generators_percentage_is_the_same_for_every_seed_and_skew(seed, zipf, requests):
    drawn = {"seed": seed, "zipf": zipf, "requests": requests, "items": 1000}
    assert capacity_bytes(workload="zipf", **drawn) == 20 * MB
    mean_bytes = 400_000 * np.exp(0.8**2 / 2)
    assert capacity_bytes(scenario="single", **drawn) == approx(20 * mean_bytes, abs=1)
    assert capacity_bytes(**drawn) == approx(20 * mean_bytes * (0.7 + 0.3 * 0.1), abs=1)


def test_the_declared_mean_size_is_that_of_the_generated_items():
    settings = compose({"items": 50_000, "requests": 10}, Registry()).workload.settings
    sizes = topical.generate(settings, np.random.default_rng(0)).items.size_bytes
    assert settings.mean_size_bytes == approx(sizes.mean(), rel=0.015)


@dataclass
class Uncounted:
    pass


@dataclass
class Counted:
    items: int = 500


@pytest.mark.parametrize(("settings", "expected"), [(Counted, 500 * 300), (Uncounted, 600)])
def test_an_outside_generator_has_its_items_counted_if_it_has_that_setting(settings, expected):
    def generate(settings, rng):
        return Trace(np.array([0, 1, 0]), size_bytes=np.array([200, 400, 200]))

    class Plugin:
        @hookimpl
        def cachebench_workloads(self):
            return [Component("two", "Two items", generate, settings)]

    assert capacity_bytes(workload="two", plugins=[Plugin()], scenario="single", capacity="100%") == expected


@pytest.mark.parametrize(
    ("sizes", "expected"),
    [
        pytest.param([100, 200, 300, 900], 600, id="the first size of each"),
        pytest.param([0, 200, 300, 900], 1400, id="an item's first stated size"),
        pytest.param([100, 0, 300, 0], 400, id="an item with none"),
        pytest.param([0, 0, 0, 0], 3 * MB, id="no size at all"),
        pytest.param(None, 3 * MB, id="no column"),
    ],
)
def test_a_traces_percentage_counts_stated_sizes_or_else_items(sizes, expected):
    trace = Trace(np.array([1, 2, 3, 1]), size_bytes=sizes and np.array(sizes))
    assert capacity_bytes(trace=trace, capacity="100%") == expected


def test_a_task_counts_with_its_stated_result():
    trace = Trace(np.array([1, 2]), size_bytes=np.array([0, 5000]))
    assert capacity_bytes(trace=trace, capacity="100%", scenario="fog", task_share=1) == 500


def test_one_huge_object_among_millions_is_counted_and_only_a_huge_total_is_refused():
    sizes = np.full(5_000_000, 100)
    sizes[7] = 10**12
    trace = Trace(np.arange(len(sizes)) % 1000, size_bytes=sizes)
    assert cachebench.run(trace=trace, capacity="1MB", warmup=0).metrics["requested_bytes"] == sizes.sum()
    sizes[:] = 10**12
    with pytest.raises(cachebench.InputError, match="add up to more than 4 EiB"):
        cachebench.run(trace=trace, capacity="1MB")
