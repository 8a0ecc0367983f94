"""The placer: single decisions from made-up forecasts, and whole runs."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from pytest import approx

import cachebench
from cachebench.config.compose import compose
from cachebench.config.registry import Registry
from cachebench.stages import Contents, Forecast, Placer, Plan, Scores
from cachebench_minlp.placer import Minlp
from cachebench_minlp.solver.search import solve
from tests.engine.support import plugin, watching
from tests.plugins.minlp.support import captured_problems, highs, scip

MB = 1_000_000
SMALL = {"predictor": "ideal", "requests": 6000, "items": 600, "edges": 4, "vehicles": 40, "pedestrians": 10}
SMALL |= {"rate_hz": 30, "workload": "mixture"}


@cache
def scene():
    """A real set-up and observation: five edge nodes in a ring, with room for 2 MB each, and no vehicles."""
    found = []

    class Watcher(Placer):
        def place(self, seen, forecast, scores):
            found.append((self.setup, seen))
            return Plan()

    terms = {"edges": 5, "vehicles": 0, "capacity": "2MB", "requests": 1000, "scenario.radio.bandwidth_hz": 1e7}
    terms |= {"links": "ideal", "rate_hz": 30, "scenario.costs.edge_cpu_hz": 1e10}
    terms |= {"scenario.costs.backhaul_bps": 10e6, "scenario.costs.wire_bps": 15e6}
    cachebench.run("lru", placer="probe", plugins=[plugin(placer=Watcher)], **terms)
    return found[-1], compose({"policy": "minlp", "placer.margin": 0}, Registry()).stages["placer"].settings


def decide(demand, held=(), *, size=MB, cycles=0.0, deadline_s=99.0, allowance=99 * MB, chance=None, **settings):
    """The plan, for requests a slot by (edge node, item), when all items are alike and the CPUs have been idle."""
    (setup, seen), usual = scene()
    facts = {"size_bytes": size, "input_bytes": size, "cycles": cycles, "deadline_s": deadline_s, "available_s": 0.0}
    items = replace(seen.items, **{name: np.full(len(seen.items), value) for name, value in facts.items()})
    at, item = np.array(held, np.int64).reshape(-1, 2).T
    seen = replace(
        seen,
        items=items,
        contents=Contents(at, item, np.full(len(at), size), 0.0 * at, 0 * at),
        used_bytes=np.bincount(at, minlength=5) * size,
        requests=replace(seen.requests, served=0 * seen.requests.served),
        edge_backlog_s=np.zeros(5),
        allowance_bytes=allowance,
        delay_price=0.5,
        energy_price=0.02,
    )
    columns = *np.array(list(demand), np.int64).reshape(-1, 2).T, np.array(list(demand.values()), float)
    return Minlp(replace(usual, **settings), setup).place(seen, Forecast(*columns, chance=chance), Scores(*columns))


def pairs(copies):
    return set(zip(copies.cache.tolist(), copies.item.tolist(), strict=True))


def test_it_prefetches_what_repays_its_loading_and_leaves_the_rest_to_a_miss():
    # The backhaul's 0.85 s and 8.5 J are worth 0.595, and loading costs 0.17: the chance of a use must exceed 29%.
    assert pairs(decide({(0, 1): 0.4, (0, 2): 0.3}, horizon=1).prefetch) == {(0, 1)}


def test_a_stated_chance_of_a_request_outweighs_the_poisson_one():
    assert pairs(decide({(0, 1): 0.3, (0, 2): 0.3}, horizon=1, chance=np.array([0.3, 0.2])).prefetch) == {(0, 1)}


def test_it_looks_further_ahead_where_the_copies_held_lie_idle():
    demand, held = {(0, 1): 0.05}, [(3, 9)]
    assert pairs(decide(demand, held, horizon=1).prefetch) == {(0, 1)}
    assert pairs(decide(demand | {(3, 9): 1.0}, held, horizon=1).prefetch) == set()


def test_a_copy_next_door_leaves_only_the_wire_to_gain_and_to_pay():
    # The wire is worth 0.288 and costs 0.021, so 7.4% is enough.
    plan = decide({(0, 1): 0.09, (0, 2): 0.07}, held=[(1, 1), (1, 2)], horizon=1, trusted_uses=0)
    assert pairs(plan.prefetch) == {(0, 1)}


def test_cells_that_could_not_justify_a_copy_alone_share_one():
    assert pairs(decide({(0, 1): 0.25, (1, 1): 0.25, (2, 1): 0.25}, horizon=1).prefetch) == {(1, 1)}


@pytest.mark.parametrize(
    ("limit", "items"), [({}, {1, 2}), ({"allowance": 1.5 * MB}, {2}), ({"candidates": 1}, {2}), ({"allowance": 0}, ())]
)
def test_capacity_allowance_and_pruning_keep_the_best(limit, items):
    assert pairs(decide({(0, 0): 0.3, (0, 1): 0.5, (0, 2): 1}, **limit).prefetch) == {(0, item) for item in items}


@pytest.mark.parametrize(("drop", "dropped"), [(True, {(0, 2)}), (False, set())])
def test_only_the_room_that_is_needed_is_made(drop, dropped):
    plan = decide({(0, 0): 2, (0, 1): 0.1}, held=[(0, 1), (0, 2), (3, 3)], drop=drop)
    assert (pairs(plan.prefetch), pairs(plan.drop)) == ({(0, 0)}, dropped)


@pytest.mark.parametrize(
    "plan",
    [
        lambda: decide({}),
        lambda: decide({(0, 1): 0}, held=[(0, 2)], drop=True),
        lambda: decide({(0, 1): 9}, size=3 * MB),
        lambda: decide({(0, 1): 9}, deadline_s=1e-6),
    ],
    ids=["empty", "no benefit", "too large", "hopeless deadline"],
)
def test_with_nothing_to_gain_it_does_nothing(plan):
    plan = plan()
    assert len(plan.prefetch) == len(plan.drop) == len(plan.task_table) == 0


def test_tasks_divide_a_cpu_by_the_root_of_their_demand():
    terms = {"cycles": 1e10, "allowance": 0, "common_queue": False, "horizon": 1e-3}
    table = decide({(0, 1): 0.4, (0, 2): 0.1}, **terms).task_table
    share = dict(zip(table.item.tolist(), table.cpu_share.tolist(), strict=True))
    assert share[1] == approx(2 * share[2], rel=1e-3)
    assert 0.8 < share[1] + share[2] < 1


def test_a_task_whose_deadline_no_share_meets_is_computed_locally():
    table = decide({(0, 1): 1}, cycles=1e10, deadline_s=0.9, allowance=0, common_queue=False).task_table
    assert (pairs(table), table.cpu_share.tolist()) == ({(0, 1)}, [0])


def test_a_run_beats_waiting():
    """A prefetch only brings a miss forward, so it gains much only where the requests are known.

    Over shared links this small network is overloaded, and the gain is lost in the congestion.
    """
    terms = SMALL | {"predictor": "clairvoyant", "links": "ideal"}
    result, waiting = (cachebench.run("minlp", placer=placer, **terms) for placer in ("minlp", "none"))
    assert result.metrics["utility"] > waiting.metrics["utility"] + 0.01


def test_a_run_reports_its_gap_and_pruning():
    result = cachebench.run("minlp", **SMALL)
    assert 0 <= result.logs["placer.gap"]["mean"] <= 0.01
    assert result.logs["placer.gap"]["max"] < 0.02
    assert any("1,000 best-scored" in note for note in result.notes)


@pytest.mark.parametrize("offloading", ["policy", "default"])
def test_the_engine_is_given_the_shares_unless_the_run_decides(offloading):
    with watching() as watched:
        cachebench.run("minlp", offloading=offloading, **SMALL, **{"placer.common_queue": False})
    assert any(plan.task_table.cpu_share.any() for _, plan, _ in watched.plans) == (offloading == "policy")


@pytest.mark.parametrize(
    "terms",
    [
        {"energy_weight": 1, "task_share": 1, "placer.common_queue": False},
        {"energy_weight": 0, "placer.drop": True, "prefetch_budget": 0.02},
        {"capacity": "1kB", "vehicle_capacity": 0},
        {"scenario.demand.deadline_min_s": 1e-6, "scenario.demand.deadline_max_s": 1e-6},
        {"prefetch_budget": 0, "placer.task_candidates": 0},
    ],
    ids=str,
)
def test_extreme_settings_give_legal_plans_and_finite_gaps(terms):
    assert 0 <= cachebench.run("minlp", **SMALL | terms | {"requests": 2000}).logs["placer.gap"]["max"] < 0.1


@pytest.mark.parametrize(("peer", "terms"), [(highs, {"task_share": 0}), (scip, {"placer.common_queue": False})])
def test_problems_from_a_run_agree_with_a_general_solver(peer, terms):
    for problem in captured_problems(**SMALL, **terms)[5::7]:
        found, theirs = solve(problem, 0.01, 10), peer(problem, 1e-3)
        assert theirs.finished
        assert found.value <= theirs.bound * (1 + 1e-5)
        assert found.bound >= theirs.value * (1 - 1e-5)


def test_a_margin_asks_more_of_a_copy():
    # With half as much again on the loading, the chance of a use must exceed 43%.
    assert pairs(decide({(0, 1): 0.6, (0, 2): 0.5}, horizon=1, margin=0.5).prefetch) == {(0, 1)}
