"""Random problems, and three reference solvers that share no code with ours: brute force, HiGHS and SCIP."""

import itertools
import time
import warnings
from typing import NamedTuple
from unittest import mock

import numpy as np
from scipy import optimize, sparse

import cachebench
from cachebench_minlp.solver.problem import OPTION, make_problem


def tiny_problem(rng):
    """Up to 9 options with no structure, on two caches and a CPU. Some cannot fit, and some are worth nothing."""
    options = np.zeros(rng.integers(1, 10), OPTION)
    count, resource = len(options), rng.integers(rng.choice([2, 3]), size=len(options))
    on_cpu = resource == 2
    options["resource"] = resource
    options["weight"] = np.where(on_cpu, rng.uniform(0.01, 1.1, count) ** 2, rng.integers(1, 9, count))
    options["cost"] = rng.choice([0, 1], count) * rng.uniform(0, 2, count)
    options["fetch"] = options["weight"] * ~on_cpu * (options["cost"] > 0)
    options["work"] = on_cpu * rng.exponential(0.5, count) * (rng.random(count) < 0.9)
    options["required"][np.flatnonzero(on_cpu & (options["weight"] < 1))[: rng.integers(2)]] = True
    uses = [
        (demand, rng.choice(np.flatnonzero(resource == m)))
        for demand in range(rng.integers(14))
        for m in np.unique(resource)
        if rng.random() < 0.7
    ]
    demand, option = np.array(uses, np.int64).reshape(-1, 2).T
    benefit = rng.exponential(2, len(uses)) * (rng.random(len(uses)) < 0.9)
    benefit = benefit.round() if rng.random() < 0.3 else benefit
    return make_problem(options, demand, option, benefit, np.array([*rng.integers(0, 15, 2), 1]), rng.integers(20))


def ring_problem(seed, items, task_share=0.0, cells=8, capacity=0.02):
    """Zipf demand in a ring of cells. A download is also served next door, and a task can be offloaded."""
    rng = np.random.default_rng(seed)
    size = np.ceil(rng.lognormal(np.log(4e5), 0.8, items))[:, None] * np.ones(cells)
    rate = rng.permutation(np.arange(1, items + 1) ** -0.8)[:, None] * rng.gamma(2, 0.5, (items, cells))
    rate *= items / rate.sum()
    saving, is_task = 0.1 + size / 5e5, rng.random((items, 1)) < task_share * np.ones(cells)
    size = np.where(is_task, np.ceil(size / 10), size)
    room = np.floor(capacity * size[:, 0].sum())
    order = rng.permuted(np.tile(np.arange(items)[:, None], cells), axis=0)
    held = np.zeros((items, cells), bool)
    np.put_along_axis(held, order, np.take_along_axis(size, order, 0).cumsum(axis=0) <= room, 0)

    options, cell = np.zeros((items, cells, 2), OPTION), np.arange(cells)
    copies, offloads = options[..., 0], options[..., 1]
    copies["resource"], copies["weight"] = cell, size
    copies["cost"], copies["fetch"] = 0.05 * saving * ~held, size * ~held
    offloads["resource"], offloads["weight"] = cells + cell, rng.uniform(0.005, 0.1, (items, 1))
    offloads["work"] = rate * saving * rng.uniform(0.005, 0.05, (items, 1))
    exists = np.stack([np.ones_like(is_task), is_task], axis=2)
    number, demand = exists.cumsum().reshape(exists.shape) - 1, np.arange(items * cells).reshape(items, cells)
    ways = [(number[..., 0], 1.0, exists[..., 0]), (number[..., 1], 0.8, is_task)]
    ways += [(np.roll(number[..., 0], side, axis=1), 0.7, ~is_task) for side in (1, -1)]
    uses = [(demand[can], option[can], part * (rate * saving)[can]) for option, part, can in ways]
    columns = map(np.concatenate, zip(*uses, strict=True))
    return make_problem(options[exists], *columns, np.repeat([room, 1], cells), 0.7 * cells * room)


def captured_problems(**overrides):
    """Every problem that the placer poses in a run."""
    from cachebench_minlp import placer

    with mock.patch.object(placer, "solve", wraps=placer.solve) as solve:
        cachebench.run("minlp", **overrides)
    return [call.args[0] for call in solve.call_args_list]


def demands_of(problem):
    return np.repeat(np.arange(len(problem.first_use) - 1), np.diff(problem.first_use))


def worth(problem, chosen, shares):
    """The objective, or minus infinity for a plan that breaks a constraint."""
    options, shares = problem.options[chosen], shares[chosen]
    fits = (np.bincount(options["resource"], shares, len(problem.capacity)) <= problem.capacity + 1e-12).all()
    fits &= options["fetch"].sum() <= problem.allowance and (shares >= options["weight"]).all()
    if not (fits and chosen[problem.options["required"]].all()):
        return -np.inf
    served = np.zeros(len(problem.first_use) - 1)
    np.maximum.at(served, demands_of(problem), problem.uses["benefit"] * chosen[problem.uses["option"]])
    return served.sum() - options["cost"].sum() - (options["work"] / np.maximum(shares, 1e-300)).sum()


def brute_force(problem):
    """The optimum of a `tiny_problem`. The CPU's price is found by bisection, for all choices at once."""
    options = problem.options
    choices = np.array(list(itertools.product([False, True], repeat=len(options))))
    low, high = np.zeros((len(choices), 1)), np.full((len(choices), 1), 1e4)
    for _ in range(70):
        middle = (low + high) / 2
        shares = np.maximum(options["weight"], middle * np.sqrt(options["work"])) * choices
        over = shares[:, options["resource"] == 2].sum(axis=1, keepdims=True) > 1
        low, high = np.where(over, low, middle), np.where(over, middle, high)
    shares = np.maximum(options["weight"], low * np.sqrt(options["work"]))
    return max(worth(problem, *plan) for plan in zip(choices, shares, strict=True))


class Verdict(NamedTuple):
    value: float
    bound: float
    cpu_s: float
    """The time spent in the solver alone, without building the model."""
    finished: bool


def _linear_part(problem):
    """(gains, matrix, limits) over [y, h]. Each h has its own row h <= y, which is the strong formulation."""
    options, uses, count = problem.options, problem.uses, len(problem.options)
    each, ones, scale = np.arange(len(uses)), np.ones(len(uses)), np.maximum(problem.capacity, 1)
    weights = options["weight"] / scale[options["resource"]]
    blocks = [
        [sparse.coo_array((weights, (options["resource"], np.arange(count))), (len(scale), count)), None],
        [sparse.coo_array(options["fetch"][None] / max(problem.allowance, 1)), None],
        [None, sparse.coo_array((ones, (demands_of(problem), each)), (len(problem.first_use) - 1, len(uses)))],
        [sparse.coo_array((-ones, (each, uses["option"])), (len(uses), count)), sparse.eye_array(len(uses))],
    ]
    limits = [problem.capacity / scale, [min(problem.allowance, 1)], np.ones(len(problem.first_use) - 1), 0 * ones]
    return (
        np.append(-options["cost"], uses["benefit"]),
        sparse.block_array(blocks, format="csr"),
        np.concatenate(limits),
    )


def highs(problem, gap, limit_s=60.0, integral=True):
    """P5. Only y is declared binary, since h then comes out whole by itself."""
    assert not problem.options["work"].any()
    gains, matrix, limits = _linear_part(problem)
    is_option = np.arange(len(gains)) < len(problem.options)
    least = np.append(problem.options["required"], np.zeros(len(problem.uses)))
    start_s = time.process_time()
    # SciPy hands `threads` on to HiGHS, with a warning that it does not know the option.
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        found = optimize.milp(
            -gains,
            constraints=optimize.LinearConstraint(matrix, ub=limits),
            integrality=is_option & integral,
            bounds=optimize.Bounds(least, 1),
            options={"mip_rel_gap": gap, "time_limit": limit_s, "threads": 1},
        )
    value = -np.inf if found.fun is None else -found.fun
    bound = value if not integral else np.inf if found.mip_dual_bound is None else -found.mip_dual_bound
    return Verdict(value, bound, time.process_time() - start_s, found.status == 0)


def scip(problem, gap, limit_s=60.0, hurried=False):
    """P5 or P6. The delay is the rotated cone y^2 <= slowness * share, as tight as the solver's own relaxation."""
    from pyscipopt import SCIP_PARAMSETTING, Model, quicksum

    gains, matrix, limits = _linear_part(problem)
    model = Model()
    model.hideOutput()
    model.setParams({"limits/gap": gap, "limits/time": limit_s, "lp/threads": 1, "parallel/maxnthreads": 1})
    if hurried:
        model.setParams({"nlp/disable": True, "misc/usesymmetry": 0})
        for emphasis in (model.setPresolve, model.setSeparating, model.setHeuristics):
            emphasis(SCIP_PARAMSETTING.FAST)
    z = [model.addVar(vtype="B", lb=int(required)) for required in problem.options["required"]]
    z += [model.addVar(ub=1) for _ in problem.uses]
    extras, delays = {}, []
    for j in np.flatnonzero(problem.options["work"]):
        m, least, work = problem.options[["resource", "weight", "work"]][j].tolist()
        share, slowness = model.addVar(ub=1), model.addVar(ub=1 / least)
        model.addCons(z[j] * z[j] <= slowness * share)
        model.addCons(share >= least * z[j])
        model.addCons(share <= z[j])
        extras.setdefault(m, []).append(share - least * z[j])
        delays.append(work * slowness)
    for row, limit in enumerate(limits.tolist()):
        span = slice(*matrix.indptr[row : row + 2])
        terms = [a * z[j] for a, j in zip(matrix.data[span].tolist(), matrix.indices[span].tolist(), strict=True)]
        model.addCons(quicksum(terms + extras.get(row, [])) <= limit)
    model.setObjective(quicksum(a * x for a, x in zip(gains.tolist(), z, strict=True)) - quicksum(delays), "maximize")
    start_s = time.process_time()
    model.optimize()
    cpu_s = time.process_time() - start_s
    return Verdict(model.getPrimalbound(), model.getDualbound(), cpu_s, model.getStatus() in ("optimal", "gaplimit"))
