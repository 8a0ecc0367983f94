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

# A step may miss a row by this part of its slack. The next step makes up for it.
_LOOSENESS = 0.1


@inline
def find_step(p: Problem, it: Iterate, mu: float) -> int:
    """Leaves a step in every variable, hit and slack. Returns the number of conjugate-gradient iterations."""
    _model_variables(it, mu)
    _eliminate_hits(p, it, mu)
    _factorise(it)
    _solve(it, it.step)
    iterations = _conjugate_gradients(it, mu)
    _recover_hits(p, it)
    return iterations


@inline
def _model_variables(it: Iterate, mu: float) -> None:
    """The Hessian goes to `factor`, and the gradient to `step`."""
    for k in range(len(it.factor)):
        it.factor[k] = 0.0
    for i in range(len(it.variables)):
        v = it.variables[i]
        below, above = 1 / v.x, 1 / (1 - v.x)
        it.factor[as_index(v.at + i)] = v.low * below + v.high * above
        rent = it.rows[as_index(v.row)].multiplier * v.weight + it.rows[-1].multiplier * v.fetch
        it.step[i] = v.gain + mu * v.barrier * (below - above) - rent
    # The delay is work y^2 / f: for a binary y it is work / f, and in between no convex function is tighter.
    for task in it.tasks:
        extra = it.variables[task.extra]
        y = it.variables[task.opened].x if task.opened >= 0 else 1.0
        share = task.least * y + extra.x
        slowness, curvature = y / share, 2 * task.work / share
        it.step[task.extra] += task.work * slowness**2
        it.factor[extra.at + task.extra] += curvature * slowness**2
        if task.opened >= 0:
            spare = extra.x / share
            it.step[task.opened] -= task.work * slowness * (1 + spare)
            it.factor[it.variables[task.opened].at + task.opened] += curvature * spare**2
            it.factor[extra.at + task.opened] -= curvature * spare * slowness


@inline
def _eliminate_hits(p: Problem, it: Iterate, mu: float) -> None:
    """A demand's block is a diagonal plus a constant, which Sherman and Morrison's formula inverts."""
    for d in range(len(it.demands)):
        demand, first, stop = it.demands[d], as_index(p.first_use[d]), as_index(p.first_use[d + 1])
        target, give, drift = mu * demand.barrier, demand.slack / demand.multiplier, 0.0
        crowding = target / demand.slack
        for k in range(first, stop):
            hit = it.hits[k]
            hit.over_h, hit.over_gap = 1 / hit.h, 1 / (it.variables[as_index(hit.variable)].x - hit.h)
            hit.ease = 1 / (hit.low * hit.over_h + hit.high * hit.over_gap)
            hit.step = hit.ease * (p.uses[k].benefit + target * (hit.over_h - hit.over_gap) - crowding)
            give, drift = give + hit.ease, drift + hit.step
        demand.ease = 1 / give
        for k in range(first, stop):
            hit, i = it.hits[k], as_index(it.hits[k].variable)
            at, tie = it.variables[i].at, hit.high * hit.over_gap
            it.step[i] += target * hit.over_gap + tie * (hit.step - hit.ease * demand.ease * drift)
            it.factor[as_index(at + i)] += hit.low * hit.over_h * tie * hit.ease
            pull = demand.ease * tie * hit.ease
            for rival in range(first, stop):
                other = it.hits[rival]
                if other.variable <= i:
                    it.factor[as_index(at + other.variable)] += pull * other.high * other.over_gap * other.ease


@inline
def _factorise(it: Iterate) -> None:
    """Cholesky's method within the envelope. The diagonal is left inverted."""
    factor = it.factor
    for i in range(len(it.variables)):
        v = it.variables[i]
        whole = pivot = factor[as_index(v.at + i)]
        for j in range(as_index(v.first), i):
            above, entry = it.variables[j], factor[as_index(v.at + j)]
            for k in range(max(v.first, above.first), j):
                entry -= factor[as_index(v.at + k)] * factor[as_index(above.at + k)]
            factor[as_index(v.at + j)] = entry = entry * factor[as_index(above.at + j)]
            pivot -= entry * entry
        factor[as_index(v.at + i)] = 1 / np.sqrt(max(pivot, 1e-14 * whole))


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
    """Preconditioned by an estimate of the diagonal, from the pivots of K."""
    residual, direction, product, diagonal = it.by_row[0], it.by_row[1], it.by_row[2], it.by_row[3]
    for m in range(len(it.rows)):
        row = it.rows[m]
        row.ease = row.slack / row.multiplier if row.barrier else 1.0
        row.step = mu * row.barrier / row.multiplier - row.slack if row.barrier else 0.0
        residual[m], direction[m], diagonal[m] = row.slack + row.step - 1, 0.0, row.ease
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
        if worst <= _LOOSENESS:
            return iteration
        for m in range(len(it.rows)):
            direction[m] = residual[m] / diagonal[m] + size / previous * direction[m]
        length, previous = size / _multiply(it, direction, product), size
        for m in range(len(it.rows)):
            residual[m] -= length * product[m]
            it.rows[m].step -= length * direction[m] * it.rows[m].ease
        for i in range(len(it.step)):
            it.step[i] -= length * it.spare[i]
    return limit


@inline
def _multiply(it: Iterate, direction: Array, product: Array) -> float:
    """Leaves K^-1 B' direction in `spare`, and returns the curvature along the direction."""
    for i in range(len(it.spare)):
        v = it.variables[i]
        it.spare[i] = v.weight * direction[as_index(v.row)] + v.fetch * direction[-1]
    _solve(it, it.spare)
    for m in range(len(it.rows)):
        product[m] = it.rows[m].ease * direction[m]
    fetched = curvature = 0.0
    for i in range(len(it.spare)):
        v = it.variables[i]
        product[as_index(v.row)] += v.weight * it.spare[i]
        fetched += v.fetch * it.spare[i]
    product[-1] += fetched
    for m in range(len(it.rows)):
        curvature += direction[m] * product[m]
    return curvature


@inline
def _recover_hits(p: Problem, it: Iterate) -> None:
    for d in range(len(it.demands)):
        demand, drift = it.demands[d], 0.0
        for k in range(as_index(p.first_use[d]), as_index(p.first_use[d + 1])):
            hit = it.hits[k]
            hit.step += hit.ease * hit.high * hit.over_gap * it.step[as_index(hit.variable)]
            drift += hit.step
        demand.step = -drift * demand.ease * demand.slack / demand.multiplier
        for k in range(as_index(p.first_use[d]), as_index(p.first_use[d + 1])):
            it.hits[k].step -= it.hits[k].ease * demand.ease * drift
