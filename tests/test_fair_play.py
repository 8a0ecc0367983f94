"""Nobody sees the future, and all meet the same randomness: the engine's side. tests/testing has the policies'."""

import gc
import types
from functools import cache

import numpy as np
import pytest

import cachebench
from cachebench.config.compose import compose
from cachebench.config.registry import Registry
from cachebench.engine.driver import KernelDriver
from cachebench.engine.replay import Replay
from cachebench.stages import Placer, Plan
from cachebench.testing.conformance import Subject, workloads
from cachebench.testing.conformance.probes import Idle
from cachebench.testing.conformance.workloads import scenario_overrides
from cachebench.updaters import ADMIT, DECLINE, CompiledUpdater
from cachebench.workload.prepare import Workload
from cachebench.workload.trace import Trace
from tests.engine.support import PlainLru, placer_of, plugin, watching

REGISTRY = Registry()
SCENARIOS = list(REGISTRY.names("scenario"))
KINDS = {name: compose({"policy": name}, REGISTRY).kind for name in REGISTRY.names("policy")}
CUT_S = workloads.cut_s(1)


@cache
def original(published):
    return workloads.published(1) if published else workloads.unannounced(1)


def with_another_future(published):
    return workloads.with_another_future(original(published), CUT_S)


def watched_run(policy, trace, scenario, **more):
    with watching() as watched:
        result = cachebench.run(policy, trace=trace, **scenario_overrides(scenario) | more)
    return result, watched


@cache
def first_run(policy, scenario):
    return watched_run(policy, original(True), scenario)


@pytest.mark.parametrize("published", [True, False], ids=["published", "unannounced"])
@pytest.mark.parametrize("scenario", SCENARIOS)
def test_later_requests_change_nothing_that_a_policy_is_shown_earlier(scenario, published):
    subject = Subject("decay", {}, REGISTRY)
    first, second = (subject.standard_run(scenario, make(published)) for make in (original, with_another_future))
    assert first.fault is second.fault is first.difference(second, CUT_S) is None
    assert first.difference(second)


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_every_kind_of_policy_meets_the_same_randomness_and_another_seed_does_not(scenario):
    def draws(run):
        outcomes = run[1].outcomes
        return outcomes[["uncached_delay_s", "uncached_energy_j", "is_task"]].tolist(), run[0].input["hash"]

    met = [draws(first_run(policy, scenario)) for policy in ("lru", "none", "random", "belady", "thompson", "tgn_ddpg")]
    assert all(one == met[0] for one in met)
    if first_run("lru", scenario)[0].seed_matters:
        assert draws(watched_run("lru", original(True), scenario, seed=1)) != met[0]


@pytest.mark.parametrize("scenario", SCENARIOS)
@pytest.mark.parametrize("policy", [name for name, kind in KINDS.items() if kind == "classic"])
def test_the_slot_changes_nothing_for_a_classic_policy(policy, scenario):
    other = watched_run(policy, original(True), scenario, slot="370ms")[0]
    assert other.metrics == first_run(policy, scenario)[0].metrics


@pytest.mark.parametrize("slot", ["370ms", "30s"])
@pytest.mark.parametrize("scenario", SCENARIOS)
def test_stopping_for_empty_plans_changes_no_request(scenario, slot):
    stopping = watched_run("lru", original(True), scenario, slot=slot, placer=Idle)[1]
    assert stopping.answers == first_run("lru", scenario)[1].answers


def reachable(roots):
    """Every object that attributes, containers, closures and array bases lead to. Modules and classes are public."""
    found, waiting = {}, list(roots)
    while waiting:
        value = waiting.pop()
        if id(value) not in found and not isinstance(value, types.ModuleType | type):
            found[id(value)] = value
            if isinstance(value, types.FunctionType):
                waiting += [value.__closure__, value.__defaults__, value.__dict__]
            else:
                waiting += [value.base] if isinstance(value, np.ndarray) else gc.get_referents(value)
    return list(found.values())


def arrays_among(values):
    return [value for value in values if isinstance(value, np.ndarray)]


def handed_over(trace, scenario, oracle=False):
    """All that a placer and an updater can reach from what they are given, up to the last plan before the cut."""
    given, reached, sizes = [], [], []

    class Keeps(Placer):
        def place(self, seen, forecast, scores):
            if seen.time_s <= CUT_S:
                given.extend([self.setup, self.settings, seen, forecast, scores])
            if CUT_S - 2 < seen.time_s <= CUT_S:
                reached.extend(reachable(given))
                sizes.extend(array.shape for array in arrays_among(reached))
                sizes.extend(value for value in reached if type(value) is int and 256 < value < 10**6)
            return Plan()

    class KeepsEvent(PlainLru):
        def miss(self, row, event):
            if event.request == 0:
                given.extend([self.setup, event])
            return ADMIT

    probe = plugin(oracle, placer=Keeps, updater=KeepsEvent)
    cachebench.run("lru", trace=trace, plugins=[probe], placer="probe", updater="probe", **scenario_overrides(scenario))
    return reached, sizes


@pytest.mark.parametrize("oracle", [False, True], ids=["honest", "oracle"])
@pytest.mark.parametrize("scenario", SCENARIOS)
def test_only_an_oracle_is_given_memory_of_the_workload(scenario, oracle, monkeypatch):
    private, build = [], KernelDriver.__init__

    def building(machine, workload, network, *args, **flags):
        build(machine, workload, network, *args, **flags)
        private.extend([machine, workload, network])

    monkeypatch.setattr(KernelDriver, "__init__", building)
    reached, _ = handed_over(original(True), scenario, oracle)
    machine, workload, network = private
    # The call frame holds the updater's event.
    secret = arrays_among(reachable([original(True), workload, network, machine.state._replace(frame=None)]))
    assert any(np.may_share_memory(a, b) for a in arrays_among(reached) for b in secret) == oracle
    assert not any(isinstance(value, Trace | Workload | KernelDriver | Replay) for value in reached)


@pytest.mark.parametrize("oracle", [False, True], ids=["honest", "oracle"])
@pytest.mark.parametrize("published", [True, False], ids=["published", "unannounced"])
@pytest.mark.parametrize("scenario", SCENARIOS)
def test_only_an_oracle_is_given_a_length_that_depends_on_the_future(scenario, published, oracle):
    first, second = (handed_over(make(published), scenario, oracle)[1] for make in (original, with_another_future))
    assert first
    assert (first != second) == oracle


class CountsRows(CompiledUpdater):
    """Admits by the length of `rows`, as an updater that hashes into them or samples from them might."""

    @staticmethod
    def miss(cache, rows, row, event):
        return ADMIT if len(rows) > 100 else DECLINE

    @staticmethod
    def evict(cache, rows, row, event):
        return row

    @staticmethod
    def insert(cache, rows, row, event):
        pass

    @staticmethod
    def remove(cache, rows, row, event):
        pass


def test_a_compiled_updater_cannot_tell_how_many_requests_will_come():
    def first_two(count):
        with watching() as watched:
            trace, probe = Trace(item=np.zeros(count, np.int64)), plugin(updater=CountsRows)
            cachebench.run(trace=trace, plugins=[probe], updater="probe", capacity=1, warmup=0)
        return watched.answers[:2]

    assert first_two(2) == first_two(1000)


def plan_times(time_s, min_requests=0):
    placer = type("Waits", (placer_of(lambda seen: Plan()),), {"min_requests": min_requests})
    trace = Trace(item=np.arange(len(time_s)), time_s=np.array(time_s, float))
    with watching() as watched:
        cachebench.run(trace=trace, plugins=[plugin(placer=placer)], placer="probe", capacity=1, warmup=0, slot="10s")
    return [(seen.time_s, len(seen.requests)) for seen, _, _ in watched.plans]


@pytest.mark.parametrize("next_s", [9.9, 10, 19, 20, 29.9, 30, 49, 50, 89, 90, 500, 10**9])
def test_idle_plans_come_after_2_4_8_slots_whenever_the_next_request_is(next_s):
    schedule = [(10, 2)] + [(10 + 10 * 2**doublings, 0) for doublings in range(1, 40)]
    assert plan_times([1, 5, next_s]) == [plan for plan in schedule if plan[0] <= next_s]


def test_a_busy_slot_restarts_the_idle_schedule():
    assert plan_times([1, 55, 56, 60, 115]) == [(10, 1), (30, 0), (50, 0), (60, 2), (70, 1), (90, 0), (110, 0)]


@pytest.mark.parametrize("future", [[500], [75, 76], [200, 201, 202, 203]])
def test_a_sleeping_policy_wakes_at_the_end_of_the_slot_that_brings_enough(future):
    plans = plan_times([1, 12, 33, 34, 41, 62, *future], min_requests=3)
    assert [plan for plan in plans if plan[0] <= 75] == [(40, 4)]
