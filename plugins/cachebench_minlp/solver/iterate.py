"""The interior-point method's state, and the point that it starts from.

Every inequality has a slack s, a multiplier, and a weight w on its term mu w ln s of the barrier. An option is a
variable y in [0, 1]. A task has a second variable, the extra CPU share e in f = weight y + e, which turns its deadline
into the simple bound e >= 0.
"""

from typing import NamedTuple

import numpy as np

from cachebench.arrays import Array, record
from cachebench.jit import inline, kernel
from cachebench_minlp.solver.problem import Problem

_OVERPRICE, _LEAST_WEIGHT = 1.3, 1e-30
_F, _I = np.float64, np.int32
# The slacks of a variable's two bounds are x and 1 - x, and `low` and `high` are their multipliers. `first` and `at`
# locate its row of the Cholesky factor. `block` is the first variable of its diagonal block, which holds the variables
# that are coupled other than by a resource: those of one item.
VARIABLE = record(
    x=_F, low=_F, high=_F, barrier=_F, gain=_F, weight=_F, fetch=_F, row=_I, first=_I, block=_I, at=np.int64
)
# `low` and `high` are again multipliers, of the slacks h and y - h. The last four fields belong to the present step.
HIT = record(h=_F, low=_F, high=_F, variable=np.int64, inv_h=_F, inv_gap=_F, inv_hessian=_F, step=_F)
# The constraint of a demand, or of a resource that is scaled to a capacity of 1.
CONSTRAINT = record(slack=_F, multiplier=_F, barrier=_F, step=_F, inv_hessian=_F)
# `opened` and `extra` are the numbers of a task's two variables. `opened` is -1 for a task that must be offloaded.
TASK = record(opened=np.int64, extra=np.int64, work=_F, least=_F)


class Iterate(NamedTuple):
    variables: Array
    hits: Array
    demands: Array
    rows: Array
    """The constraints of the resources, then of the allowance. One that no variable uses has no barrier term."""
    tasks: Array
    room: Array
    """The capacity that the required options leave in each row, by which that row is scaled."""
    variable_of: Array
    factor: Array
    step: Array
    """The Newton step of the variables. The next two arrays are scratch space."""
    scratch: Array
    by_row: Array


def start(p: Problem) -> Iterate:
    """A point strictly inside every constraint, near the central path."""
    task_count = np.count_nonzero(p.options["work"] > 0)
    count, rows = np.count_nonzero(~p.options["required"]) + task_count, len(p.capacity) + 1
    it = Iterate(
        variables=np.zeros(count, VARIABLE),
        hits=np.zeros(len(p.uses), HIT),
        demands=np.zeros(len(p.first_use) - 1, CONSTRAINT),
        rows=np.zeros(rows, CONSTRAINT),
        tasks=np.zeros(task_count, TASK),
        room=np.append(p.capacity, p.allowance),
        variable_of=np.empty(len(p.options), np.int64),
        factor=np.empty(0),
        step=np.zeros(count),
        scratch=np.zeros(count),
        by_row=np.zeros((4, rows)),
    )
    return it._replace(factor=np.empty(_fill(p, it)))


@kernel
def _fill(p: Problem, it: Iterate) -> int:
    """Initialises the iterate, and returns the length that the Cholesky factor needs."""
    for option in p.options:
        it.room[option.resource] -= option.weight * option.required
    for m in range(len(it.room)):
        it.room[m] = max(it.room[m], 1e-9)
    _lay_out(p, it.room, it.variables, it.tasks, it.variable_of)
    size = _envelope(p, it.variable_of, it.variables, it.hits)
    _centre(p, it)
    return size


@inline
def _lay_out(p: Problem, room: Array, variables: Array, tasks: Array, variable_of: Array) -> None:
    i = t = 0
    for j in range(len(p.options)):
        option, m = p.options[j], p.options[j].resource
        variable_of[j] = -1 if option.required else i
        if not option.required:
            v = variables[i]
            v.gain = -option.cost
            v.weight = option.weight / room[m]
            v.fetch = option.fetch / room[-1]
            v.row = m
            v.first = i
            i += 1
        if option.work:
            v, task = variables[i], tasks[t]
            v.weight, v.row, v.first = 1.0, m, i if option.required else i - 1
            task.opened = variable_of[j]
            task.extra = i
            task.work = option.work / room[m]
            task.least = option.weight / room[m]
            i, t = i + 1, t + 1


@inline
def _envelope(p: Problem, variable_of: Array, variables: Array, hits: Array) -> int:
    """Finds the envelope (skyline) and the blocks of the Hessian, and returns the envelope's size.

    Variables are coupled only through a shared demand or task, so each row starts at the first variable that shares
    one.
    """
    for d in range(len(p.first_use) - 1):
        first = len(variables)
        for k in range(p.first_use[d], p.first_use[d + 1]):
            hits[k].variable = variable_of[p.uses[k].option]
            first = min(first, hits[k].variable)
        for k in range(p.first_use[d], p.first_use[d + 1]):
            variables[hits[k].variable].first = min(variables[hits[k].variable].first, first)
    size = 0
    for i in range(len(variables)):
        variables[i].at = size - variables[i].first
        size += i + 1 - variables[i].first
    reach = stop = len(variables)
    for i in range(len(variables) - 1, -1, -1):
        reach = min(reach, variables[i].first)
        if reach == i:
            for j in range(i, stop):
                variables[j].block = i
            stop = i
    return size


@inline
def _weigh_barrier(p: Problem, it: Iterate, weight_at_zero: Array) -> None:
    """Sets the barrier's weights by the benefits at stake, which differ a thousandfold, so all items converge together.

    `weight_at_zero` receives the sum of the weights of the terms that keep each variable above 0.
    """
    for v in it.variables:
        v.barrier = abs(v.gain)
    for k in range(len(it.hits)):
        it.variables[it.hits[k].variable].barrier += p.uses[k].benefit
    for task in it.tasks:
        it.variables[task.extra].barrier = task.work
    for i in range(len(weight_at_zero)):
        weight_at_zero[i] = it.variables[i].barrier = max(it.variables[i].barrier, _LEAST_WEIGHT)
    for d in range(len(it.demands)):
        hits = it.hits[p.first_use[d] : p.first_use[d + 1]]
        for k in range(p.first_use[d], p.first_use[d + 1]):
            it.demands[d].barrier += p.uses[k].benefit / len(hits)
        for hit in hits:
            weight_at_zero[hit.variable] += 2 * it.demands[d].barrier


@inline
def _centre(p: Problem, it: Iterate) -> None:
    """Starts each variable where the barrier's gradient balances the price of its resources.

    The starting prices are high enough that every constraint has slack.
    """
    weight_at_zero, allowance = it.scratch, it.rows[-1]
    _weigh_barrier(p, it, weight_at_zero)
    for i in range(len(weight_at_zero)):
        v = it.variables[i]
        it.rows[v.row].multiplier += _OVERPRICE * weight_at_zero[i] * (v.weight > 0)
        allowance.multiplier += _OVERPRICE * weight_at_zero[i] * (v.fetch > 0)
    for row in it.rows:
        row.slack = 1.0
    for i in range(len(weight_at_zero)):
        v, row = it.variables[i], it.rows[it.variables[i].row]
        v.x = weight_at_zero[i] / (2 * weight_at_zero[i] + row.multiplier * v.weight + allowance.multiplier * v.fetch)
        v.low, v.high = v.barrier / v.x, v.barrier / (1 - v.x)
        row.slack -= v.weight * v.x
        allowance.slack -= v.fetch * v.x
    for row in it.rows:
        row.barrier = row.multiplier * row.slack
    for d in range(len(it.demands)):
        demand, hits, offered = it.demands[d], it.hits[p.first_use[d] : p.first_use[d + 1]], 0.0
        for hit in hits:
            offered += it.variables[hit.variable].x
        for hit in hits:
            x = it.variables[hit.variable].x
            hit.h = x / (2 * max(offered, 1.0))
            hit.low, hit.high = demand.barrier / hit.h, demand.barrier / (x - hit.h)
        demand.slack = 1 - min(offered, 1.0) / 2
        demand.multiplier = demand.barrier / demand.slack
