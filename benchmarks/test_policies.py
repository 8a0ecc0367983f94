"""Every policy in every scenario, with hit ratio, backhaul, delay and energy beside the time."""

import pytest

from cachebench.config.registry import Registry

REQUESTS = 20_000
POLICIES, SCENARIOS = ([file.stem for _, file in Registry().config_files(group)] for group in ("policy", "scenario"))


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.parametrize("scenario", SCENARIOS)
def test_policy(benchmark, cachebench_run, scenario, policy):
    benchmark.group = f"scenario {scenario}"
    metrics = cachebench_run(policy, scenario=scenario, requests=REQUESTS).metrics
    assert sum(metrics["served_by"].values()) == metrics["requests"]
    assert (metrics["hits"] > 0) == (policy != "none")
