"""On the true rates, both patented placers use a backhaul's idle spells, which `greedy` at its defaults does not."""

from functools import cache

import pytest

import cachebench

RUSH_HOUR = {
    **{"workload": "mixture", "scenario": "single", "links": "shared", "energy_weight": 0, "slot": "4s"},
    **{"scenario.costs.access_bps": 1e10, "scenario.costs.backhaul_bps": 1e8, "requests": 6000, "capacity": 1500},
    **{"workload.rate_hz": 10, "workload.items": 1500, "workload.peak_age_s": 50, "workload.repeat_chance": 0},
    **{"workload.one_off.share": 0.3, "workload.cycle.swing": 0.9, "workload.cycle.period_s": 80},
}


@cache
def mean_delay_s(placer):
    return cachebench.run("tgn_ddpg", predictor="ideal", placer=placer, **RUSH_HOUR).metrics["delay_mean_s"]


@pytest.mark.parametrize("placer", ["ddpg", "minlp"])
def test_it_cuts_the_delay_of_a_load_that_swings(placer):
    assert mean_delay_s(placer) < 0.85 * mean_delay_s("greedy")
