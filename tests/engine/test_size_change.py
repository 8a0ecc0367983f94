"""A hit moves no bytes from the origin, whatever the sizes do."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

import cachebench
from cachebench.workload.trace import Trace
from tests.engine.support import watching
from tests.plugins.classic.support import UPDATERS, hits

WORLDS = [
    {"scenario": "single"},
    {"scenario": "sites"},
    {"scenario": "fog"},
    {"scenario": "vehicular", "edges": 3, "vehicles": 6, "pedestrians": 1, "scenario.edge_spacing_m": 300},
]


def changing_sizes(seed, count=300):
    """Requests are a minute apart, so that none joins a transfer."""
    rng = np.random.default_rng(seed)
    item = rng.integers(12, size=count)
    sizes = (100 + 37 * item) * rng.choice([1, 1, 1, 1, 2, 7, 1000], count)
    return Trace(item, 60.0 * np.arange(count), sizes, rng.integers(7, size=count))


@pytest.mark.parametrize("policy", UPDATERS)
@settings(max_examples=8)
@given(
    seed=st.integers(0, 1000),
    world=st.sampled_from(WORLDS),
    capacity=st.sampled_from([1000, 5000, 10**6]),
    size_change=st.sampled_from(["miss", "miss", "hit"]),
)
def test_the_byte_hit_ratio_is_the_share_that_crossed_no_backhaul(policy, seed, world, capacity, size_change):
    trace, room = changing_sizes(seed), {"capacity": f"{capacity}B", "vehicle_capacity": f"{capacity // 2}B"}
    with watching() as run:
        m = cachebench.run(policy, trace=trace, size_change=size_change, **room, **world).metrics
    assert m["served_by"]["pending"] == 0
    assert m["byte_hit_ratio"] == approx(1 - m["backhaul_bytes"] / m["requested_bytes"], abs=1e-12)
    if size_change == "miss":
        for request in np.flatnonzero([way != "cloud" for way, *_ in run.answers]):
            earlier = trace.size_bytes[:request][trace.item[:request] == trace.item[request]]
            assert trace.size_bytes[request] <= earlier[earlier <= capacity].max()


@pytest.mark.parametrize("policy", ["lru", "gdsf", "belady"])
def test_a_small_cache_serves_no_large_object(policy):
    assert not any(hits(policy, "a a a a", 1000, [100, 10**9, 10**9, 10**9]))


def test_an_item_with_no_stated_size_does_not_grow_with_the_others():
    outcomes = hits("lru", "a x b x c x", 10**6, [10, 0, 1000, 0, 100_000, 0])
    assert outcomes == [False, False, False, True, False, True]


def test_a_larger_request_replaces_the_copy_and_a_smaller_one_leaves_it():
    assert hits("lru", "a b a a a b", 10, [2, 4, 7, 3, 7, 4]) == [False, False, False, True, True, False]
    assert hits("lru", "a b a a a b", 10, [2, 4, 7, 3, 7, 4], size_change="hit") == [False, False, *[True] * 4]
