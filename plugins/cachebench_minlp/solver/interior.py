"""Solves a node's relaxation, in which every binary may lie in [0, 1], by a log-barrier interior-point method.

    maximise U(z) + mu sum w ln s   subject to   c(z) + s = 0

Each iteration takes a step on the quadratic model, then a gradient step in the multipliers, and lowers mu with the gap.
With one step length for all, some item among thousands always blocks the rest, and a solve takes hundreds of
iterations. So each item goes as far as it can, and the resources' rows hold only in the limit.
"""

from typing import NamedTuple

import numpy as np

from cachebench.arrays import Array
from cachebench.jit import as_index, inline, kernel
from cachebench.sorting import picked
from cachebench_minlp.solver.bound import dual_bound
from cachebench_minlp.solver.iterate import Iterate
from cachebench_minlp.solver.newton import find_step
from cachebench_minlp.solver.problem import Problem

_ITERATIONS = 60
_SHRINK = 0.3
# The fraction-to-the-boundary rule: a step may use at most this part of any slack.
_STEP_FRACTION = 0.9


class Relaxation(NamedTuple):
    bound: float
    opened: Array
    """Each option's relaxed value, from 0 to 1."""
    price: Array
    """The price of a unit of each resource, and then of the allowance."""
    iterations: int
    cg_iterations: int


def relax(p: Problem, it: Iterate, settled: float, cutoff: float, tolerance: float) -> Relaxation:
    """Solves the relaxation from the point `it`, and returns its bound, which includes the value `settled`.

    It stops early when the bound is below `cutoff`, or when the relative duality gap is within `tolerance`.
    """
    price, best_price = np.zeros((2, len(it.rows)))
    scratch = price, np.zeros(len(it.demands)), np.empty(len(p.options))
    bound, iterations, cg_iterations = _converge(p, it, settled, cutoff, tolerance, best_price, *scratch)
    return Relaxation(bound, picked(it.variables["x"], it.variable_of, 1), best_price, iterations, cg_iterations)


@kernel
def _converge(
    p: Problem,
    it: Iterate,
    settled: float,
    cutoff: float,
    tolerance: float,
    best_price: Array,
    price: Array,
    demand_price: Array,
    gain: Array,
) -> tuple[float, int, int]:
    bound, iterations, cg_iterations = settled + dual_bound(p, demand_price, price, gain), 0, 0
    total_weight, gap = _barrier_weight(p, it), max(bound - settled - _objective(p, it), _move(p, it))
    while iterations < _ITERATIONS and bound > cutoff and gap > 1e-12 * total_weight:
        mu, iterations = _SHRINK * gap / total_weight, iterations + 1
        cg_iterations += find_step(p, it, mu)
        _update_multipliers(p, it, mu)
        complementarity = _move(p, it)
        for m in range(len(price)):
            price[m] = it.rows[m].multiplier / it.room[m]
        for d in range(len(demand_price)):
            demand_price[d] = it.demands[d].multiplier
        latest = settled + dual_bound(p, demand_price, price, gain)
        if latest < bound:
            bound = latest
            for m in range(len(price)):
                best_price[m] = price[m]
        gap = bound - settled - _objective(p, it)
        if gap <= tolerance * abs(bound):
            break
        gap = max(gap, complementarity)
    return bound, iterations, cg_iterations


@inline
def _barrier_weight(p: Problem, it: Iterate) -> float:
    weight = 0.0
    for v in it.variables:
        weight += 2 * v.barrier
    for d in range(len(it.demands)):
        weight += it.demands[d].barrier * (1 + 2 * (p.first_use[d + 1] - p.first_use[d]))
    for row in it.rows:
        weight += row.barrier
    return weight


@inline
def _descend(multiplier: float, inv_slack: float, slack_step: float, target: float) -> float:
    """A multiplier after a projected gradient step on the Lagrangian, at the point that the model's step leads to.

    With the slack maximised out, the gradient is -c(z) - mu w / multiplier. The step's length is multiplier / slack,
    the inverse of the curvature on the central path. This makes the method primal-dual.
    """
    return max((target - multiplier * slack_step) * inv_slack, (1 - _STEP_FRACTION) * multiplier)


@inline
def _update_multipliers(p: Problem, it: Iterate, mu: float) -> None:
    """Steps every multiplier.

    It also writes to `scratch`, for each block, the largest part of any slack that the full step would take.
    """
    for i in range(len(it.step)):
        it.scratch[i] = _STEP_FRACTION
        v, step = it.variables[i], it.step[i]
        below, above, block = 1 / v.x, 1 / (1 - v.x), as_index(v.block)
        v.low, v.high = _descend(v.low, below, step, mu * v.barrier), _descend(v.high, above, -step, mu * v.barrier)
        it.scratch[block] = max(it.scratch[block], -step * below, step * above)
    for d in range(len(it.demands)):
        demand, first = it.demands[d], as_index(p.first_use[d])
        target, shrinkage = mu * demand.barrier, -demand.step / demand.slack
        demand.multiplier = _descend(demand.multiplier, 1 / demand.slack, demand.step, target)
        for k in range(first, as_index(p.first_use[d + 1])):
            hit = it.hits[k]
            gap_step = it.step[as_index(hit.variable)] - hit.step
            hit.low = _descend(hit.low, hit.inv_h, hit.step, target)
            hit.high = _descend(hit.high, hit.inv_gap, gap_step, target)
            shrinkage = max(shrinkage, -hit.step * hit.inv_h, -gap_step * hit.inv_gap)
        block = it.variables[it.hits[first].variable].block
        it.scratch[block] = max(it.scratch[block], shrinkage)
    for row in it.rows:
        row.multiplier = _descend(row.multiplier, 1 / row.slack, row.step, mu * row.barrier)


@inline
def _move(p: Problem, it: Iterate) -> float:
    """Takes the step, if there is one yet. Returns the new sum of slack times multiplier."""
    total = 0.0
    for i in range(len(it.step)):
        v = it.variables[i]
        v.x += _STEP_FRACTION / it.scratch[as_index(v.block)] * it.step[i]
        total += v.low * v.x + v.high * (1 - v.x)
    for d in range(len(it.demands)):
        demand, first = it.demands[d], as_index(p.first_use[d])
        length = _STEP_FRACTION / it.scratch[it.variables[it.hits[first].variable].block]
        demand.slack += length * demand.step
        total += demand.multiplier * demand.slack
        for k in range(first, as_index(p.first_use[d + 1])):
            hit = it.hits[k]
            hit.h += length * hit.step
            total += hit.low * hit.h + hit.high * (it.variables[as_index(hit.variable)].x - hit.h)
    for row in it.rows:
        row.slack = max(row.slack + row.step, (1 - _STEP_FRACTION) * row.slack)
        total += row.multiplier * row.slack
    return total


@inline
def _objective(p: Problem, it: Iterate) -> float:
    """The relaxed objective at the current point, minus a penalty for any excess over a resource or the allowance."""
    value, used = 0.0, it.by_row[0]
    for m in range(len(used)):
        used[m] = 0.0
    for option in p.options:
        value -= option.cost * option.required
    for v in it.variables:
        value += v.gain * v.x
        used[as_index(v.row)] += v.weight * v.x
        used[-1] += v.fetch * v.x
    for m in range(len(used)):
        value -= 2 * it.rows[m].multiplier * max(used[m] - 1, 0.0)
    for k in range(len(it.hits)):
        value += p.uses[k].benefit * it.hits[k].h
    for task in it.tasks:
        y = it.variables[task.opened].x if task.opened >= 0 else 1.0
        value -= task.work * y * y / (task.least * y + it.variables[task.extra].x)
    return value
