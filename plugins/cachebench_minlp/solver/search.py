"""Best-bound branch and bound. It stops at a gap or a number of nodes, never at a time, so that results repeat."""

import heapq
from dataclasses import dataclass

import numpy as np

from cachebench.arrays import Array
from cachebench_minlp.solver.interior import relax
from cachebench_minlp.solver.iterate import start
from cachebench_minlp.solver.presolve import presolve
from cachebench_minlp.solver.problem import CLOSED, FREE, OPEN, Problem
from cachebench_minlp.solver.rounding import evaluate, round_off

_ROUNDING = 1e-9
# The part of the target gap that a relaxation may leave by stopping early.
_RELAXATION_TOLERANCE = 0.1


@dataclass
class Solution:
    chosen: Array
    shares: Array
    """How much of its resource each option takes."""
    value: float
    bound: float = np.inf
    """An upper bound on the value of any feasible choice."""
    nodes: int = 0
    iterations: int = 0
    cg_iterations: int = 0

    @property
    def gap(self) -> float:
        """The optimality gap, relative to the value, as HiGHS and SCIP report it."""
        return (self.bound - self.value) / max(abs(self.value), _ROUNDING)


def solve(problem: Problem, gap: float, node_limit: int, incumbent: Array | None = None) -> Solution:
    """Searches until the relative `gap` is proven, or for `node_limit` nodes.

    The required options must fit. `incumbent` is a feasible choice that includes them, and the answer is never worse.
    """
    required = problem.options["required"]
    chosen = required.copy() if incumbent is None else incumbent
    value, shares = evaluate(problem, chosen)
    best, gap = Solution(chosen, shares, value), max(gap, _ROUNDING)
    queue, pruned = [(-np.inf, 0, np.where(required, OPEN, FREE).astype(np.int8))], -np.inf
    while queue and -queue[0][0] > _cutoff(best, gap) and best.nodes < node_limit:
        inherited, _, state = heapq.heappop(queue)
        bound, branch = _explore(problem, state, best, gap)
        bound = min(bound, -inherited)
        if branch is None:
            pruned = max(pruned, bound)
            continue
        for side in (OPEN, CLOSED):
            state[branch] = side
            heapq.heappush(queue, (-bound, -2 * best.nodes - side, state.copy()))
    best.bound = max(best.value, pruned, -queue[0][0] if queue else -np.inf)
    return best


def _cutoff(best: Solution, gap: float) -> float:
    return best.value + gap * abs(best.value)


def _explore(problem: Problem, state: Array, best: Solution, gap: float) -> tuple[float, int | None]:
    """Improves `best` if it can. Returns the node's bound, and the option to branch on if the node is still open."""
    best.nodes += 1
    rest, kept, settled = presolve(problem, state)
    if settled == -np.inf:
        return settled, None
    free, chosen = state[kept] == FREE, state == OPEN
    if not free.any():
        return _update_incumbent(problem, chosen, best), None
    cutoff = _cutoff(best, gap)
    # The root is always solved in full. Otherwise an incumbent within the gap, such as no change, would always stay.
    relaxed = relax(rest, start(rest), settled, cutoff if best.nodes > 1 else -np.inf, _RELAXATION_TOLERANCE * gap)
    best.iterations += relaxed.iterations
    best.cg_iterations += relaxed.cg_iterations
    if relaxed.bound > cutoff or best.nodes == 1:
        chosen[kept] = round_off(rest, relaxed.opened, relaxed.price)
        _update_incumbent(problem, chosen, best)
    if relaxed.bound <= _cutoff(best, gap):
        return relaxed.bound, None
    # Branch on the most fractional option, weighted by its cost and the price of the resource that it takes.
    stake = relaxed.price[rest.options["resource"]] * rest.options["weight"] + np.abs(rest.options["cost"])
    priority = np.nan_to_num(relaxed.opened * (1 - relaxed.opened) * (stake + stake.mean()))
    return relaxed.bound, int(kept[np.where(free, priority, -1).argmax()])


def _update_incumbent(problem: Problem, chosen: Array, best: Solution) -> float:
    value, shares = evaluate(problem, chosen)
    if value > best.value:
        best.chosen, best.shares, best.value = chosen, shares, value
    return value
