"""Shrinks a problem to what a node has left to decide, without changing its optimum."""

import numpy as np

from cachebench.arrays import Array
from cachebench.jit import inline, kernel
from cachebench_minlp.solver.problem import CLOSED, FREE, OPEN, Problem

_ROUNDS = 4


def presolve(p: Problem, state: Array) -> tuple[Problem, Array, float]:
    """Fixes more of `state`, in place. Returns the remaining problem, its options' numbers, and the fixed value.

    That value is minus infinity if the open options do not fit. The allowance counts as one more resource.
    """
    (least, most), (room, wanted) = np.empty((2, len(state))), np.empty((2, len(p.capacity) + 1))
    kept, number = np.empty((2, len(state)), np.int64)
    rest = Problem(np.empty_like(p.options), np.empty_like(p.uses), np.zeros_like(p.first_use), p.capacity.copy(), 0.0)
    scratch = number, np.empty(len(p.first_use) - 1), least, most, wanted
    count, demands, settled = _shrink(p, state, rest, kept, room, *scratch)
    first_use = rest.first_use[: demands + 1]
    rest = Problem(rest.options[:count], rest.uses[: first_use[-1]], first_use, rest.capacity, float(room[-1]))
    return rest, kept[:count], settled if room.min() >= 0 else -np.inf


@kernel
def _shrink(
    p: Problem,
    state: Array,
    rest: Problem,
    kept: Array,
    room: Array,
    number: Array,
    base: Array,
    least: Array,
    most: Array,
    wanted: Array,
) -> tuple[int, int, float]:
    """Fills the start of the arrays of `rest`. Returns how many options and demands it has, and the settled value."""
    for done in range(_ROUNDS + 1):
        _measure_room(p, state, room, wanted)
        _bracket_gains(p, state, base, least, most)
        if done == _ROUNDS or not _settle(p, state, least, most, room, wanted):
            break

    options, uses, first_use, capacity, _ = rest
    settled, count, demands, stop = 0.0, 0, 0, 0
    for value in base:
        settled += value
    for j in range(len(state)):
        option = p.options[j]
        if state[j] == FREE or (state[j] == OPEN and option.work > 0):
            options[count], kept[count], number[j] = option, j, count
            options[count].required = state[j] == OPEN
            # If all the options of a constraint fit together, their coefficients in it are dropped.
            options[count].weight *= wanted[option.resource] > room[option.resource]
            options[count].fetch *= state[j] == FREE and wanted[-1] > room[-1]
            count += 1
        elif state[j] == OPEN:
            settled -= option.cost
            capacity[option.resource] -= option.weight

    for d in range(len(base)):
        for k in range(p.first_use[d], p.first_use[d + 1]):
            use = p.uses[k]
            if state[use.option] == FREE and use.benefit > base[d]:
                uses[stop].option, uses[stop].benefit = number[use.option], use.benefit - base[d]
                stop += 1
        if stop == first_use[demands] + 1:
            # A demand with only one use has h = y, so its benefit moves into the option's cost.
            stop -= 1
            options[uses[stop].option].cost -= uses[stop].benefit
        elif stop > first_use[demands]:
            demands += 1
            first_use[demands] = stop
    return count, demands, settled


@inline
def _measure_room(p: Problem, state: Array, room: Array, wanted: Array) -> None:
    for m in range(len(room)):
        room[m], wanted[m] = p.capacity[m] if m < len(p.capacity) else p.allowance, 0.0
    for j in range(len(state)):
        option = p.options[j]
        if state[j] == OPEN:
            room[option.resource] -= option.weight
            room[-1] -= option.fetch
        elif state[j] == FREE:
            wanted[option.resource] += option.weight
            wanted[-1] += option.fetch
        if state[j] != CLOSED and option.work > 0:
            wanted[option.resource] = np.inf


@inline
def _bracket_gains(p: Problem, state: Array, base: Array, least: Array, most: Array) -> None:
    """Bounds each option's gain: `least` if all the free options that share its demands open, and `most` if none does.

    `base` receives each demand's benefit from the options that are already open.
    """
    for j in range(len(state)):
        option = p.options[j]
        least[j] = most[j] = -option.cost - (option.work / p.capacity[option.resource] if option.work else 0.0)
    for d in range(len(base)):
        base[d], best, second, leader = 0.0, 0.0, 0.0, 0
        for k in range(p.first_use[d], p.first_use[d + 1]):
            use = p.uses[k]
            if state[use.option] == OPEN:
                base[d] = max(base[d], use.benefit)
            if state[use.option] != CLOSED:
                second = max(second, min(best, use.benefit))
                if use.benefit > best:
                    best, leader = use.benefit, use.option
        if best > base[d]:
            least[leader] += best - second
            for k in range(p.first_use[d], p.first_use[d + 1]):
                most[p.uses[k].option] += max(p.uses[k].benefit - base[d], 0.0)


@inline
def _settle(p: Problem, state: Array, least: Array, most: Array, room: Array, wanted: Array) -> bool:
    changed = False
    for j in range(len(state)):
        option, m = p.options[j], p.options[j].resource
        if state[j] == FREE:
            if most[j] <= 0 or option.weight > room[m] or option.fetch > room[-1]:
                state[j], changed = CLOSED, True
            elif least[j] >= 0 and wanted[m] <= room[m] and (not option.fetch or wanted[-1] <= room[-1]):
                state[j], changed = OPEN, True
    return changed
