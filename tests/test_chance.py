"""On uniform independent requests nothing can be predicted, so only an oracle can beat capacity / items."""

import numpy as np
import pytest

import cachebench
from cachebench.config.compose import compose
from cachebench.config.registry import Registry

REGISTRY = Registry()
KINDS = {file.stem: compose({"policy": file.stem}, REGISTRY).kind for _, file in REGISTRY.config_files("policy")}
REQUESTS, CHANCE = 10_000, 0.2
NOISE = 3.5 * np.sqrt(CHANCE * (1 - CHANCE) / REQUESTS)


def hit_ratio(policy):
    workload = {"workload": "zipf", "zipf": 0, "items": 100, "requests": REQUESTS, "slot": "2s"}
    terms = {"scenario": "single", "capacity": 20, "warmup": 0, "energy_weight": 0, "prefetch_budget": 2}
    return cachebench.run(policy, **workload, **terms).metrics["hit_ratio"]


@pytest.mark.parametrize("policy", [name for name, kind in KINDS.items() if kind != "oracle"])
def test_no_honest_policy_beats_chance(policy):
    assert hit_ratio(policy) < CHANCE + NOISE


@pytest.mark.parametrize("policy", ["belady", "clairvoyant"])
def test_seeing_the_requests_does(policy):
    assert hit_ratio(policy) > CHANCE + NOISE
