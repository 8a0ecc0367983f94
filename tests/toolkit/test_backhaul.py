"""The backhaul's prices, beside the simulated delays and the formulas of processor sharing, and the horizon."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
from pytest import approx

import cachebench
from cachebench.stages import Forecast, Placer, Plan
from cachebench.toolkit.backhaul import BackhaulLoad
from cachebench.toolkit.prefetch import slots_for_uses
from cachebench.workload.trace import Trace
from tests.engine.support import plugin

SEND_S, SLOT_S = 0.08, 4


def watch(make, trace, **terms):
    """Updates `make(setup)` at each plan. Returns it, its last answer, the last observation and the run's metrics."""
    found = []

    class Watcher(Placer):
        def place(self, seen, forecast, scores):
            tracker = found[0] if found else make(self.setup)
            found[:] = tracker, tracker.update(seen), seen
            return Plan()

    terms = {"scenario": "single", "capacity": 40, "slot": f"{SLOT_S}s", "warmup": 0} | terms
    result = cachebench.run("lru", placer="probe", plugins=[plugin(placer=Watcher)], trace=trace, **terms)
    return *found, result.metrics


def misses_at(load, links="shared", count=6000):
    """Poisson requests for distinct objects of 1 MB, over a backhaul that is the only slow link."""
    time_s = np.random.default_rng(0).exponential(SEND_S / load, count).cumsum()
    costs = {"access_bps": 1e12, "backhaul_bps": 1e8, "backhaul_rtt_s": 0}
    terms = {f"scenario.costs.{name}": value for name, value in costs.items()}
    return watch(BackhaulLoad, Trace(np.arange(count), time_s), links=links, **terms)


def test_the_usual_factor_is_what_more_misses_add_to_the_simulated_delay():
    (load, *_), (*_, low), (*_, high) = (misses_at(one) for one in (0.4, 0.35, 0.45))
    slope = (0.45 * high["delay_mean_s"] - 0.35 * low["delay_mean_s"]) / 0.1 / SEND_S
    assert load.usual_factor[0] == approx(slope, rel=0.15)
    assert load.usual_factor[0] == approx(1 / 0.6**2, rel=0.1)


def test_each_prefetch_pays_for_those_before_it_and_none_outlasts_the_slot():
    load, _, seen, _ = misses_at(0.4)
    seen = replace(seen, delay_price=1.0, time_s=seen.time_s + 60)  # No fetch is under way by then.
    price = load.imposed_in_turn(seen, np.zeros(60, int), np.full(60, 1e6))
    fitting = int((1 - load.present[0]) * SLOT_S / SEND_S) + 1
    assert price[:fitting] == approx(load.imposed_factor[0] * SEND_S * np.arange(fitting))
    assert np.isinf(price[fitting:]).all() and fitting < 60


def test_ideal_links_have_no_price():
    load, _, seen, _ = misses_at(0.4, "ideal", 300)
    assert (load.usual_factor, load.imposed_factor) == (1, 0) and load.as_usual(seen) is seen
    assert not load.imposed_in_turn(seen, np.zeros(99, int), np.full(99, 1e6)).any()


def test_the_horizon_is_the_time_for_so_many_uses_of_the_median_copy():
    *_, seen, _ = misses_at(0.4, "ideal", 300)
    setup, held = SimpleNamespace(is_vehicle=np.array([False])), seen.contents

    def horizon(rates, uses=0.1):
        return slots_for_uses(seen, setup, Forecast(held.cache, held.item, np.resize(rates, len(held))), uses)

    assert [horizon([0.001, 0.02, 9]), horizon([0.0]), horizon([0.02], uses=0)] == approx([5, 64, 0])
