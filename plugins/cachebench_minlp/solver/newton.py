"""One step: maximises the quadratic model of the barrier problem by conjugate gradients.

The model's Hessian is K + B' D B, where B is the few resource rows and K couples only the variables of one item. The
hits are eliminated in closed form and K is factorised, both in linear time. Conjugate gradients do the rest, which
ties all the items together, in the space of the rows: (1 / D + B K^-1 B') q = residual.
"""

import numpy as np

from cachebench.arrays import Array
from cachebench.jit import as_index, inline
from cachebench_minlp.solver.iterate import Iterate
from cachebench_minlp.solver.problem import Problem

# Conjugate gradients stop when each row's residual is within this part of its slack. The next step corrects the rest.
_CG_TOLERANCE = 0.1


@inline
def find_step(p: Problem, it: Iterate, mu: float) -> int:
    """Computes the step of every variable, hit and slack. Returns the number of conjugate-gradient iterations."""
    _model_variables(it, mu)
    _eliminate_hits(p, it, mu)
    _factorise(it)
    _solve(it, it.step)
    iterations = _conjugate_gradients(it, mu)
    _recover_hits(p, it)
    return iterations


@inline
def _model_variables(it: Iterate, mu: float) -> None:
    """Writes the variables' own terms of the Hessian to `factor`, and of the gradient to `step`."""
    for k in range(len(it.factor)):
        it.factor[k] = 0.0
    for i in range(len(it.variables)):
        v = it.variables[i]
        below, above = 1 / v.x, 1 / (1 - v.x)
        it.factor[as_index(v.at + i)] = v.low * below + v.high * above
        resource_cost = it.rows[as_index(v.row)].multiplier * v.weight + it.rows[-1].multiplier * v.fetch
        it.step[i] = v.gain + mu * v.barrier * (below - above) - resource_cost
    # The delay is work y^2 / f: for a binary y it is work / f, and in between no convex function is tighter.
    for task in it.tasks:
        extra = it.variables[task.extra]
        y = it.variables[task.opened].x if task.opened >= 0 else 1.0
        share = task.least * y + extra.x
        slowness, curvature = y / share, 2 * task.work / share
        it.step[task.extra] += task.work * slowness**2
        it.factor[extra.at + task.extra] += curvature * slowness**2
        if task.opened >= 0:
            extra_part = extra.x / share
            it.step[task.opened] -= task.work * slowness * (1 + extra_part)
            it.factor[it.variables[task.opened].at + task.opened] += curvature * extra_part**2
            it.factor[extra.at + task.opened] -= curvature * extra_part * slowness


@inline
def _eliminate_hits(p: Problem, it: Iterate, mu: float) -> None:
    """Eliminates the hits h. A demand's block is a diagonal plus a constant, which Sherman-Morrison inverts."""
    for d in range(len(it.demands)):
        demand, first, stop = it.demands[d], as_index(p.first_use[d]), as_index(p.first_use[d + 1])
        target, denominator, step_sum = mu * demand.barrier, demand.slack / demand.multiplier, 0.0
        demand_gradient = target / demand.slack
        for k in range(first, stop):
            hit = it.hits[k]
            hit.inv_h, hit.inv_gap = 1 / hit.h, 1 / (it.variables[as_index(hit.variable)].x - hit.h)
            hit.inv_hessian = 1 / (hit.low * hit.inv_h + hit.high * hit.inv_gap)
            hit.step = hit.inv_hessian * (p.uses[k].benefit + target * (hit.inv_h - hit.inv_gap) - demand_gradient)
            denominator, step_sum = denominator + hit.inv_hessian, step_sum + hit.step
        demand.inv_hessian = 1 / denominator
        for k in range(first, stop):
            hit, i = it.hits[k], as_index(it.hits[k].variable)
            at, coupling = it.variables[i].at, hit.high * hit.inv_gap
            it.step[i] += target * hit.inv_gap + coupling * (hit.step - hit.inv_hessian * demand.inv_hessian * step_sum)
            it.factor[as_index(at + i)] += hit.low * hit.inv_h * coupling * hit.inv_hessian
            rank_one = demand.inv_hessian * coupling * hit.inv_hessian
            for rival in range(first, stop):
                other = it.hits[rival]
                if other.variable <= i:
                    it.factor[as_index(at + other.variable)] += (
                        rank_one * other.high * other.inv_gap * other.inv_hessian
                    )


@inline
def _factorise(it: Iterate) -> None:
    """Cholesky's method within the envelope. The diagonal is left inverted."""
    factor = it.factor
    for i in range(len(it.variables)):
        v = it.variables[i]
        diagonal = pivot = factor[as_index(v.at + i)]
        for j in range(as_index(v.first), i):
            above, entry = it.variables[j], factor[as_index(v.at + j)]
            for k in range(max(v.first, above.first), j):
                entry -= factor[as_index(v.at + k)] * factor[as_index(above.at + k)]
            factor[as_index(v.at + j)] = entry = entry * factor[as_index(above.at + j)]
            pivot -= entry * entry
        factor[as_index(v.at + i)] = 1 / np.sqrt(max(pivot, 1e-14 * diagonal))


@inline
def _solve(it: Iterate, vector: Array) -> None:
    """Multiplies by the inverse of K, in place."""
    for i in range(len(vector)):
        v, entry = it.variables[i], vector[i]
        for j in range(as_index(v.first), i):
            entry -= it.factor[as_index(v.at + j)] * vector[j]
        vector[i] = entry * it.factor[as_index(v.at + i)]
    for back in range(len(vector)):
        i = as_index(len(vector) - 1 - back)
        v = it.variables[i]
        vector[i] = entry = vector[i] * it.factor[as_index(v.at + i)]
        for j in range(as_index(v.first), i):
            vector[j] -= it.factor[as_index(v.at + j)] * entry


@inline
def _conjugate_gradients(it: Iterate, mu: float) -> int:
    """Corrects the step for the resource rows. The preconditioner is a diagonal, estimated from the pivots of K."""
    residual, direction, product, diagonal = it.by_row[0], it.by_row[1], it.by_row[2], it.by_row[3]
    for m in range(len(it.rows)):
        row = it.rows[m]
        row.inv_hessian = row.slack / row.multiplier if row.barrier else 1.0
        row.step = mu * row.barrier / row.multiplier - row.slack if row.barrier else 0.0
        residual[m], direction[m], diagonal[m] = row.slack + row.step - 1, 0.0, row.inv_hessian
    for i in range(len(it.step)):
        v = it.variables[i]
        root = it.factor[as_index(v.at + i)]
        residual[as_index(v.row)] += v.weight * (v.x + it.step[i])
        residual[-1] += v.fetch * (v.x + it.step[i])
        diagonal[as_index(v.row)] += (v.weight * root) ** 2
        diagonal[-1] += (v.fetch * root) ** 2

    previous, limit = np.inf, 2 * len(it.rows) + 10
    for iteration in range(limit):
        size, worst = 0.0, 0.0
        for m in range(len(it.rows)):
            size += residual[m] ** 2 / diagonal[m]
            worst = max(worst, abs(residual[m]) / it.rows[m].slack)
        if worst <= _CG_TOLERANCE:
            return iteration
        for m in range(len(it.rows)):
            direction[m] = residual[m] / diagonal[m] + size / previous * direction[m]
        length, previous = size / _multiply(it, direction, product), size
        for m in range(len(it.rows)):
            residual[m] -= length * product[m]
            it.rows[m].step -= length * direction[m] * it.rows[m].inv_hessian
        for i in range(len(it.step)):
            it.step[i] -= length * it.scratch[i]
    return limit


@inline
def _multiply(it: Iterate, direction: Array, product: Array) -> float:
    """Leaves K^-1 B' direction in `scratch`, and returns the curvature along the direction."""
    for i in range(len(it.scratch)):
        v = it.variables[i]
        it.scratch[i] = v.weight * direction[as_index(v.row)] + v.fetch * direction[-1]
    _solve(it, it.scratch)
    for m in range(len(it.rows)):
        product[m] = it.rows[m].inv_hessian * direction[m]
    fetched = curvature = 0.0
    for i in range(len(it.scratch)):
        v = it.variables[i]
        product[as_index(v.row)] += v.weight * it.scratch[i]
        fetched += v.fetch * it.scratch[i]
    product[-1] += fetched
    for m in range(len(it.rows)):
        curvature += direction[m] * product[m]
    return curvature


@inline
def _recover_hits(p: Problem, it: Iterate) -> None:
    for d in range(len(it.demands)):
        demand, step_sum = it.demands[d], 0.0
        for k in range(as_index(p.first_use[d]), as_index(p.first_use[d + 1])):
            hit = it.hits[k]
            hit.step += hit.inv_hessian * hit.high * hit.inv_gap * it.step[as_index(hit.variable)]
            step_sum += hit.step
        demand.step = -step_sum * demand.inv_hessian * demand.slack / demand.multiplier
        for k in range(as_index(p.first_use[d]), as_index(p.first_use[d + 1])):
            it.hits[k].step -= it.hits[k].inv_hessian * demand.inv_hessian * step_sum
