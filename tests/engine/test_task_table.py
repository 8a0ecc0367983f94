"""Tables of offloading decisions and CPU shares, worked by hand on the street of `support.py`."""

import numpy as np
import pytest
from pytest import approx

from cachebench.errors import PolicyError
from cachebench.stages import Plan, TaskRule, TaskTable
from tests.engine.support import MB, Item, on_street

# 1.6 s up, 0.5 s on a whole edge CPU and 0.1 s down, or 5 s locally. Item 0 is a download.
ITEMS = [Item(), *[Item(MB // 10, MB, 5e9)] * 8]
LOCAL = ("computed_locally", 5, 5)
EVERYTHING_OFFLOADED = TaskRule({}, np.array(True), np.array(True))


def offloaded(cpu_s):
    return "offloaded", 1.7 + cpu_s, 0.32 + 5 + 0.1


def table(*rows, keep=None):
    return TaskTable(*map(np.array, zip(*rows, strict=True)), keep)


def check(requests, plans, *expected, **overrides):
    """Terminals 0 to 2 are in cell 0, and terminal 3 in cell 1."""
    places = [(0, 0), (10, 0), (20, 0), (1000, 0)]
    run = on_street([(0, 0, 0), *requests], [], places, items=ITEMS, plans=plans, **overrides)
    assert [answer[:3] for answer in run.answers[1:]] == [(way, approx(s), approx(j)) for way, s, j in expected]


def test_shares_run_side_by_side_and_unlisted_tasks_queue_for_the_rest():
    plans = {10: Plan(task_table=table((0, 1, 0.5), (0, 2, 0.1)))}
    requests = [(10, 0, 1), (10, 0, 2), (10, 0, 3), (10, 0, 4), (10, 0, 5)]
    check(requests, plans, offloaded(1), offloaded(5), offloaded(1.25), offloaded(2.5), LOCAL)  # 1.7 + 3.75 > 5


def test_a_row_holds_in_its_own_cell_until_the_next_plan():
    plans = {10: Plan(task_table=table((0, 1, 0), (0, 2, 0)))}
    check([(10, 0, 1), (10, 3, 1), (20, 0, 2)], plans, LOCAL, offloaded(0.5), offloaded(0.5))


def test_a_row_comes_before_the_rule_and_a_full_cpu_leaves_the_others_local():
    plans = {10: Plan(tasks=EVERYTHING_OFFLOADED, task_table=table((0, 1, 0), (0, 2, 1)))}
    check([(10, 0, 1), (10, 1, 2), (10, 2, 3)], plans, LOCAL, offloaded(0.5), LOCAL)


def test_new_shares_wait_for_the_work_that_the_cpu_still_owes():
    plans = {10: Plan(task_table=table((0, 1, 0.25))), 20: Plan(task_table=table((0, 3, 0.5)))}
    # At 20 s the reservation owes 1.5 s at a quarter of the speed, and the common queue 1/6 s at three quarters.
    requests = [(19.5, 0, 1), (19.5, 1, 2), (20, 0, 3), (20, 1, 4)]
    check(requests, plans, offloaded(2), offloaded(2 / 3), offloaded(0.5 + 1), offloaded(0.5 + 1))


def test_a_share_waits_for_the_queue_of_an_undivided_cpu():
    plans = {10: Plan(task_table=table((0, 2, 1)))}
    check([(9.75, 0, 1), (10, 1, 2)], plans, offloaded(0.5), offloaded(0.25 + 0.5))


def test_default_offloading_reserves_nothing_but_obeys_keep():
    plans = {10: Plan(task_table=table((0, 1, 0), (0, 2, 1), keep=np.array([False, True])))}
    requests = [(10, 0, 1), (10, 1, 2), (10, 2, 3), (19, 0, 1), (19, 1, 2)]
    answers = offloaded(0.5), offloaded(1), offloaded(1.5), offloaded(0.5), ("own_edge", 0.1, 0.1)
    check(requests, plans, *answers, offloading="default")


def test_an_edge_cpu_never_delivers_more_cycles_than_it_has():
    rng, items = np.random.default_rng(0), [Item(1, 1, cycles) for cycles in np.linspace(1e9, 3e10, 300)]
    time_s = np.sort(rng.uniform(0, 200, len(items)))
    plans = {}
    for start_s in range(10, 200, 10):
        listed = np.flatnonzero((time_s >= start_s) & (time_s < start_s + 10))[::2]
        shares = rng.dirichlet(np.ones(len(listed) + 1))[1:]
        plans[start_s] = Plan(task_table=TaskTable(0 * listed, listed, shares))
    run = on_street([(t, 0, item) for item, t in enumerate(time_s)], [], [(0, 0)], items=items, plans=plans)
    at_edge = np.array([answer[0] == "offloaded" for answer in run.answers])
    start_s, end_s = time_s[at_edge], (time_s + run.outcomes["delay_s"])[at_edge]
    work_s = np.array([item.cycles for item in items])[at_edge] / 1e10
    done_s = ((start_s >= start_s[:, None]) * work_s) @ (end_s[:, None] <= end_s)
    assert at_edge.sum() > 150
    assert (done_s <= np.maximum(end_s - start_s[:, None], 0) + 1e-9).all()


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        (table((0, 1, 0.6), (1, 1, 0.6), (1, 2, 0.5)), "overbooked the CPU of edge node 1: its shares add up to 1.1"),
        (table((0, 1, -0.1)), "CPU share of -0.1"),
        (table((0, 1, 1e-9)), "CPU share of 1e-09"),
        (table((0, 1, np.nan)), "NaN"),
        (table((0, 0, 0.5)), "item 0 in plan.task_table, which is a download"),
        (table((4, 1, 0.5)), "name the cell's edge node, 0 to 3"),
        (table((0, 99, 0.5)), "unknown item 99"),
        (table((0, 1, 0.1), (0, 1, 0.1)), "twice"),
        (table((0, 1, 0.1), keep=np.array([0.5])), "must be bool"),
        ({}, "where a TaskTable belongs"),
    ],
)
def test_an_illegal_table_stops_the_run(wrong, message):
    with pytest.raises(PolicyError, match=message):
        on_street([(0, 0, 0), (10, 0, 1)], [(0, 0)], items=ITEMS, plans={10: Plan(task_table=wrong)})
