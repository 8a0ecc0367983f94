"""The interior-point method's memory, and the point that it starts from.

Every inequality has a slack s, a multiplier, and a weight w on its term mu w ln s of the barrier. An option is a
variable in [0, 1]. One with work has a second, the extra CPU e in f = weight y + e, which makes its deadline a bound.
"""

from typing import NamedTuple

import numpy as np

from cachebench.arrays import Array, record
from cachebench.jit import inline, kernel
from cachebench_minlp.solver.problem import Problem

_OVERPRICE, _LEAST_WEIGHT = 1.3, 1e-30
_F, _I = np.float64, np.int32
# The slacks of a variable's two bounds are x and 1 - x. `first` and `at` locate its row of the Cholesky factor.
# `block` is the first of the variables that it is tied to other than by a resource: those of its item.
VARIABLE = record(
    x=_F, low=_F, high=_F, barrier=_F, gain=_F, weight=_F, fetch=_F, row=_I, first=_I, block=_I, at=np.int64
)
# `low` and `high` are again multipliers, of the slacks h and y - h. The last four fields belong to the present step.
HIT = record(h=_F, low=_F, high=_F, variable=np.int64, over_h=_F, over_gap=_F, ease=_F, step=_F)
# A demand, or a resource scaled to a capacity of 1.
CONSTRAINT = record(slack=_F, multiplier=_F, barrier=_F, step=_F, ease=_F)
# `opened` is -1 for a task that must be offloaded.
TASK = record(opened=np.int64, extra=np.int64, work=_F, least=_F)


class Iterate(NamedTuple):
    variables: Array
    hits: Array
    demands: Array
    rows: Array
    """The resources, then the allowance. One that nothing draws on has no barrier, and is left alone."""
    tasks: Array
    room: Array
    """What 1 stands for in each row."""
    variable_of: Array
    factor: Array
    step: Array
    """Of the variables. The other arrays are scratch space."""
    spare: Array
    by_row: Array


def start(p: Problem) -> Iterate:
    """A point strictly inside every constraint, near the central path."""
    elastic = np.count_nonzero(p.options["work"] > 0)
    count, rows = np.count_nonzero(~p.options["required"]) + elastic, len(p.capacity) + 1
    it = Iterate(
        variables=np.zeros(count, VARIABLE),
        hits=np.zeros(len(p.uses), HIT),
        demands=np.zeros(len(p.first_use) - 1, CONSTRAINT),
        rows=np.zeros(rows, CONSTRAINT),
        tasks=np.zeros(elastic, TASK),
        room=np.append(p.capacity, p.allowance),
        variable_of=np.empty(len(p.options), np.int64),
        factor=np.empty(0),
        step=np.zeros(count),
        spare=np.zeros(count),
        by_row=np.zeros((4, rows)),
    )
    return it._replace(factor=np.empty(_fill(p, it)))


@kernel
def _fill(p: Problem, it: Iterate) -> int:
    """Returns the length that the factor needs."""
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
            v.gain, v.weight, v.fetch, v.row, v.first = (
                -option.cost,
                option.weight / room[m],
                option.fetch / room[-1],
                m,
                i,
            )
            i += 1
        if option.work:
            v, task = variables[i], tasks[t]
            v.weight, v.row, v.first = 1.0, m, i if option.required else i - 1
            task.opened, task.extra, task.work, task.least = (
                variable_of[j],
                i,
                option.work / room[m],
                option.weight / room[m],
            )
            i, t = i + 1, t + 1


@inline
def _envelope(p: Problem, variable_of: Array, variables: Array, hits: Array) -> int:
    """Variables meet in the Hessian only through a demand, so each row starts at the first variable that it meets."""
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
def _weigh_barrier(p: Problem, it: Iterate, push: Array) -> None:
    """Weights follow the benefits at stake, which differ a thousandfold, so that all items converge together.

    `push` is left with the sum of the weights that hold each variable away from 0.
    """
    for v in it.variables:
        v.barrier = abs(v.gain)
    for k in range(len(it.hits)):
        it.variables[it.hits[k].variable].barrier += p.uses[k].benefit
    for task in it.tasks:
        it.variables[task.extra].barrier = task.work
    for i in range(len(push)):
        push[i] = it.variables[i].barrier = max(it.variables[i].barrier, _LEAST_WEIGHT)
    for d in range(len(it.demands)):
        hits = it.hits[p.first_use[d] : p.first_use[d + 1]]
        for k in range(p.first_use[d], p.first_use[d + 1]):
            it.demands[d].barrier += p.uses[k].benefit / len(hits)
        for hit in hits:
            push[hit.variable] += 2 * it.demands[d].barrier


@inline
def _centre(p: Problem, it: Iterate) -> None:
    """Each variable starts where the barrier's push balances its rent, at prices so high that every row has room."""
    push, allowance = it.spare, it.rows[-1]
    _weigh_barrier(p, it, push)
    for i in range(len(push)):
        v = it.variables[i]
        it.rows[v.row].multiplier += _OVERPRICE * push[i] * (v.weight > 0)
        allowance.multiplier += _OVERPRICE * push[i] * (v.fetch > 0)
    for row in it.rows:
        row.slack = 1.0
    for i in range(len(push)):
        v, row = it.variables[i], it.rows[it.variables[i].row]
        v.x = push[i] / (2 * push[i] + row.multiplier * v.weight + allowance.multiplier * v.fetch)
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
