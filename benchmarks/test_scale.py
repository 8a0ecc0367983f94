"""The predictive policies as whole processes: how their time and memory grow with the size of a run.

Only the sizes are set. Capacities are shares of the items, so the caches grow with them. It all takes about 35 minutes,
over half of that for `decay`.
"""

import pytest

from benchmarks.processes import cachebench_run

A_TENTH = {"edges": 10, "vehicles": 1000, "items": 100_000, "requests": 1_000_000}
# By default there is a user for each of 200 vehicles and 100 pedestrians. With ten times the users, they share those.
DEFAULT = {"items": 5000, "users": 300, "requests": 200_000}


def ten_times(sizes):
    return {name: 10 * size for name, size in sizes.items()}


def measure(policy, sizes):
    """Returns a run's cost. The time leaves out start-up and imports, which would make the growth look smaller."""
    cost, run = cachebench_run(f"policy={policy}", *(f"{name}={size}" for name, size in sizes.items()))
    assert run["status"] == "ok" and run["metrics"]["hits"]
    return cost._replace(seconds=run["timing"]["total_s"] - run["timing"]["setup_s"])


def growth(benchmark, policy, sizes):
    """Returns how time and memory grow from these sizes to ten times these sizes."""
    measure(policy, sizes | {"requests": 5000})  # A short first run compiles the code.
    small, large = measure(policy, sizes), benchmark.pedantic(measure, (policy, ten_times(sizes)), rounds=1)
    benchmark.extra_info.update(
        small_s=small.seconds,
        large_s=large.seconds,
        time_ratio=large.seconds / small.seconds,
        small_gb=small.peak_bytes / 1e9,
        large_gb=large.peak_bytes / 1e9,
        memory_ratio=large.peak_bytes / small.peak_bytes,
    )
    return benchmark.extra_info


def test_decay_at_100_edge_nodes(benchmark, target):
    found = growth(benchmark, "decay", A_TENTH)
    target("`decay` at 100 edge nodes, GB", found["large_gb"], at_most=4)
    target("`decay` at 100 edge nodes, time a request over that at a tenth", found["time_ratio"] / 10, at_most=2)


@pytest.mark.parametrize("policy", ["tgn_ddpg", "minlp", "rpsa"])
def test_ten_times_the_default(benchmark, target, policy):
    found = growth(benchmark, policy, DEFAULT)
    target(f"`{policy}` at ten times the default, time over the default's", found["time_ratio"], at_most=15)
    target(f"`{policy}` at ten times the default, memory over the default's", found["memory_ratio"], at_most=15)
