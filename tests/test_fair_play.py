"""Nobody sees the future, and everyone meets the same dice: for every installed policy, in every scenario."""

import dataclasses
import gc
import types
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

import cachebench
from cachebench.config.compose import compose
from cachebench.engine.machine import Machine
from cachebench.engine.replay import Replay
from cachebench.registry import Registry
from cachebench.stages import Placer, Plan
from cachebench.updaters import ADMIT, DECLINE, CompiledUpdater
from cachebench.workload.loading import generate_trace
from cachebench.workload.prepare import Workload
from cachebench.workload.trace import Attributes, Trace
from tests.engine.support import PlainLru, copies, placer_of, plugin, watching

REGISTRY = Registry()
SCENARIOS = [file.stem for _, file in REGISTRY.config_files("scenario")]
CONFIGS = {file.stem: compose({"policy": file.stem}, REGISTRY) for _, file in REGISTRY.config_files("policy")}
HONEST = [name for name, config in CONFIGS.items() if config.kind != "oracle"]
CLASSIC = [name for name, config in CONFIGS.items() if config.kind == "classic"]
ORACLES = [name for name, config in CONFIGS.items() if config.kind == "oracle"]
COLUMNS = ("item", "time_s", "size_bytes", "user", "rating", "use_time_s", "use_count")
# Inside a slot, so that a look at the slot being planned would show.
CUT_S = 70.25
IDLE = {"placer": "probe", "plugins": [plugin(placer=placer_of(lambda seen: Plan()))]}


def terms(scenario):
    """With no percentages, which would depend on the whole trace."""
    fixed = {"scenario": scenario, "capacity": "8MB", "warmup": 500, "slot": "2s"}
    whole = compose({"scenario": scenario}, REGISTRY).scenario
    if whole.layout == "point":
        return fixed
    fewer = {"edges": 3, "vehicles": min(whole.vehicles, 20), "pedestrians": min(whole.pedestrians, 6)}
    if whole.layout == "regions":
        fewer |= {"scenario.presence.least": 1, "scenario.presence.greatest": 2, "scenario.tick_s": 5}
    return fixed | fewer | {"vehicle_capacity": "2MB", "task_share": whole.demand.task_share}


@cache
def original(published):
    """Without publication times it is also a rougher trace: some sizes are missing, and some change."""
    settings = {"requests": 2400, "items": 400, "users": 40, "workload.peak_age_s": 30, "workload.repeat_after_s": 5}
    trace = generate_trace(compose(settings, REGISTRY).workload, 0)
    if published:
        return trace
    factor = np.random.default_rng(0).choice([0, 1, 2], len(trace.item), p=[0.05, 0.9, 0.05])
    items = Attributes(trace.items.ids, trace.items.features)
    return replace(trace, items=items, size_bytes=trace.size_bytes * factor, true_rates=None)


@cache
def with_another_future(published):
    """From CUT_S on there are more requests, at other times, of other sizes, by new users and for new items too."""
    trace, rng, count, more = original(published), np.random.default_rng(1), 700, 150

    def extended(facts, **columns):
        ids = np.arange(facts.ids.max() + 1, facts.ids.max() + 1 + more)
        columns |= {"ids": ids, "features": 9 * rng.normal(size=(more, facts.features.shape[1]))}
        return Attributes(**{name: np.concatenate([getattr(facts, name), new]) for name, new in columns.items()})

    announced = {"published_s": np.full(more, CUT_S), "size_bytes": rng.integers(1, 10**7, more)} if published else {}
    users, items = extended(trace.users), extended(trace.items, **announced)
    if published:
        items = replace(items, published_s=np.minimum(items.published_s, CUT_S))
    future = {
        "item": rng.choice(items.ids, count),
        "time_s": CUT_S + np.append(0, rng.choice([0.1, 0.2, 13.0, 14.5], count - 1)),
        "size_bytes": rng.integers(1, 10**7, count),
        "user": rng.choice(users.ids, count),
        "rating": rng.integers(1, 3, count),
        "use_time_s": rng.exponential(900, count),
        "use_count": rng.integers(20, 90, count),
    }
    past = trace.time_s < CUT_S
    columns = {name: np.concatenate([getattr(trace, name)[past], future[name]]) for name in COLUMNS}
    return replace(trace, **columns, items=items, users=users, true_rates=None)


def plain(value):
    """Nested lists that are equal only if every array is, bit for bit."""
    if dataclasses.is_dataclass(value):
        return [(field.name, plain(getattr(value, field.name))) for field in dataclasses.fields(value)]
    if isinstance(value, dict):
        return [(name, plain(part)) for name, part in value.items()]
    if isinstance(value, tuple | list):
        return [plain(part) for part in value]
    return (value.shape, value.tobytes()) if isinstance(value, np.ndarray) else value


def watched_run(policy, trace, scenario, **more):
    with watching() as watched:
        result = cachebench.run(policy, trace=trace, **terms(scenario) | more)
    return result, watched


@cache
def first_run(policy, scenario, published):
    return watched_run(policy, original(published), scenario)


def before_the_cut(policy, trace, scenario, **more):
    """How each request went, everything that the stages saw and decided, and what they logged."""
    result, watched = watched_run(policy, trace, scenario, **more)
    # Belady's hits so far do not depend on later requests, so only the caches' contents give it away.
    plans = watched.plans or watched_run(policy, trace, scenario, **IDLE)[1].plans
    whole_slots = result.columns["time_s"] + 2 <= CUT_S
    assert 0 < whole_slots.sum() < len(whole_slots)
    return {
        "answers": watched.answers[: np.count_nonzero(trace.time_s < CUT_S)],
        "plans": plain([plan for plan in plans if plan[0].time_s <= CUT_S]),
        "series": {
            name: plain(column[whole_slots])
            for name, column in result.columns.items()
            if not np.isnan(column[whole_slots]).all()
        },
    }


def changed_by_the_future(policy, scenario, published, **more):
    traces = original(published), with_another_future(published)
    first, second = (before_the_cut(policy, trace, scenario, **more) for trace in traces)
    return [name for name in first if first[name] != second[name]]


@pytest.mark.parametrize("published", [True, False], ids=["published", "unannounced"])
@pytest.mark.parametrize("scenario", SCENARIOS)
@pytest.mark.parametrize("policy", HONEST)
def test_later_requests_change_nothing_earlier(policy, scenario, published):
    assert changed_by_the_future(policy, scenario, published) == []


@pytest.mark.parametrize("published", [True, False], ids=["published", "unannounced"])
@pytest.mark.parametrize("scenario", SCENARIOS)
def test_a_learner_has_trained_and_prefetched_before_the_cut(scenario, published):
    columns = first_run("tgn_ddpg", scenario, published)[0].columns
    early = {name: column[columns["time_s"] < CUT_S - 10] for name, column in columns.items()}
    assert early["prefetch_bytes"].sum() > 0
    trained = {name.partition(".")[0] for name in early if "loss" in name and np.isfinite(early[name]).any()}
    assert trained >= {"predictor", "placer"}


@pytest.mark.parametrize("scenario", SCENARIOS)
@pytest.mark.parametrize("policy", [name for name in ORACLES if CONFIGS[name].stages["updater"].component.oracle])
def test_the_check_catches_an_oracle_updater(policy, scenario):
    assert changed_by_the_future(policy, scenario, published=False)


def test_the_check_catches_a_placer_that_looks_only_at_the_coming_slot():
    class Peeks(Placer):
        def place(self, seen, forecast, scores):
            future = self.setup.future
            soon = future.item[(future.time_s >= seen.time_s) & (future.time_s < seen.time_s + 2)]
            dropped = ~np.isin(seen.contents.item, soon)
            return Plan(copies(*((0, item) for item in seen.contents.item[dropped])))

    more = {"placer": "probe", "plugins": [plugin(oracle=True, placer=Peeks)]}
    assert changed_by_the_future("lru", "single", published=False, **more)


@pytest.mark.parametrize("scenario", SCENARIOS)
@pytest.mark.parametrize("policy", CONFIGS)
def test_the_same_seed_gives_the_same_results(policy, scenario):
    first, again = first_run(policy, scenario, True)[0], watched_run(policy, original(True), scenario)[0]
    assert (first.metrics, first.logs) == (again.metrics, again.logs)


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_every_policy_meets_the_same_dice_and_another_seed_does_not(scenario):
    def dice(run):
        outcomes = run[1].outcomes
        return outcomes[["uncached_delay_s", "uncached_energy_j", "is_task"]].tolist(), run[0].input["hash"]

    met = [dice(first_run(policy, scenario, True)) for policy in CONFIGS]
    assert all(one == met[0] for one in met)
    if first_run("lru", scenario, True)[0].seed_matters:
        assert dice(watched_run("lru", original(True), scenario, seed=1)) != met[0]


@pytest.mark.parametrize("scenario", SCENARIOS)
@pytest.mark.parametrize("policy", CLASSIC)
def test_the_slot_changes_nothing_for_a_classic_policy(policy, scenario):
    other = watched_run(policy, original(True), scenario, slot="370ms")[0]
    assert other.metrics == first_run(policy, scenario, True)[0].metrics


@pytest.mark.parametrize("slot", ["370ms", "30s"])
@pytest.mark.parametrize("scenario", SCENARIOS)
def test_stopping_for_empty_plans_changes_no_request(scenario, slot):
    stopping = watched_run("lru", original(True), scenario, slot=slot, **IDLE)[1]
    assert stopping.answers == first_run("lru", scenario, True)[1].answers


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
    cachebench.run("lru", trace=trace, plugins=[probe], placer="probe", updater="probe", **terms(scenario))
    return reached, sizes


@pytest.mark.parametrize("oracle", [False, True], ids=["honest", "oracle"])
@pytest.mark.parametrize("scenario", SCENARIOS)
def test_only_an_oracle_is_given_memory_of_the_workload(scenario, oracle, monkeypatch):
    private, build = [], Machine.__init__

    def building(machine, workload, network, *args, **flags):
        build(machine, workload, network, *args, **flags)
        private.extend([machine, workload, network])

    monkeypatch.setattr(Machine, "__init__", building)
    reached, _ = handed_over(original(True), scenario, oracle)
    machine, workload, network = private
    # The port holds the updater's event.
    secret = arrays_among(reachable([original(True), workload, network, machine.state._replace(port=None)]))
    assert any(np.may_share_memory(a, b) for a in arrays_among(reached) for b in secret) == oracle
    assert not any(isinstance(value, Trace | Workload | Machine | Replay) for value in reached)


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
