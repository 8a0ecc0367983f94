"""Incumbents: rounds a relaxation, then refills one resource at a time. Nothing here takes part in the bound."""

from typing import NamedTuple

import numpy as np

from cachebench.arrays import Array
from cachebench.jit import allocating_kernel, inline, kernel
from cachebench.sorting import order_by
from cachebench_minlp.solver.problem import Problem
from cachebench_minlp.solver.shares import charge, divide

_SWEEPS = 3
_NEGLIGIBLE, _SURE = 0.05, 0.9
# A knapsack's search ends after this many steps.
_KNAPSACK_STEPS = 2000


class _Workspace(NamedTuple):
    chosen: Array
    room: Array
    """The capacity left in each resource, and then in the allowance."""
    first_use: Array
    """(options + 1,): where each option's uses start in `use`."""
    use: Array
    demand_of: Array
    gain: Array
    shares: Array
    taken: Array
    best: Array


def _grouped(keys: Array, count: int) -> tuple[Array, Array]:
    """Returns (first, members), where the positions of key g are members[first[g] : first[g + 1]]."""
    return np.append(0, np.bincount(keys, minlength=count).cumsum()), order_by(keys)


def evaluate(p: Problem, chosen: Array) -> tuple[float, Array]:
    """The value of a choice that fits, and how much of its resource each option then takes."""
    shares, opened = np.zeros(len(chosen)), np.flatnonzero(chosen)
    first, members = _grouped(p.options["resource"][opened], len(p.capacity))
    return _value(p, chosen, first, opened[members], shares), shares


@kernel
def _value(p: Problem, chosen: Array, first: Array, members: Array, shares: Array) -> float:
    value = 0.0
    for d in range(len(p.first_use) - 1):
        best = 0.0
        for k in range(p.first_use[d], p.first_use[d + 1]):
            best = max(best, p.uses[k].benefit * chosen[p.uses[k].option])
        value += best
    for j in members:
        value -= p.options[j].cost
    for m in range(len(p.capacity)):
        value -= divide(p.options, members[first[m] : first[m + 1]], p.capacity[m], shares)[0]
    return value


def round_off(p: Problem, opened: Array, price: Array) -> Array:
    """Rounds the relaxed values `opened` to a choice, which is feasible whatever `opened` and `price` are."""
    count, likely = len(opened), np.flatnonzero(opened > _NEGLIGIBLE)
    f = _Workspace(
        np.zeros(count, np.bool_),
        np.append(p.capacity, p.allowance),
        *_grouped(p.uses["option"], count),
        np.repeat(np.arange(len(p.first_use) - 1), np.diff(p.first_use)),
        np.zeros(count),
        np.zeros(count),
        np.empty(count, np.int64),
        np.empty(count, np.int64),
    )
    _fill(p, f, likely, -opened[likely], price, *_grouped(p.options["resource"], len(p.capacity)), np.empty(count))
    return f.chosen


@allocating_kernel
def _fill(
    p: Problem,
    f: _Workspace,
    likely: Array,
    minus_opened: Array,
    price: Array,
    first: Array,
    members: Array,
    rank: Array,
) -> None:
    """Opens the `likely` options greedily, highest relaxed value first, and then improves one resource at a time."""
    for j in range(len(f.chosen)):
        _set(p, f, j, p.options[j].required)
    for at in np.argsort(minus_opened):
        j = likely[at]
        option, m = p.options[j], p.options[j].resource
        if not f.chosen[j] and option.weight <= f.room[m] and option.fetch <= f.room[-1]:
            resource_cost = charge(option, price[m], p.capacity[m]) + price[-1] * option.fetch
            _set(p, f, j, -minus_opened[at] > _SURE or _marginal(p, f, j) > resource_cost)

    for sweep in range(_SWEEPS):
        for m in range(len(p.capacity)):
            # The first sweep charges for the allowance, or the first caches would spend it all.
            own, fetch_price = members[first[m] : first[m + 1]], price[-1] * (sweep == 0)
            is_cpu, profitable = _rank_options(p, f, own, fetch_price, rank)
            ranked = np.argsort(rank[:profitable])
            for at in range(profitable):
                ranked[at] = f.taken[ranked[at]]
            if is_cpu:
                _refill_cpu(p, f, m, own, ranked)
            else:
                _refill_cache(p, f, m, own, ranked)


@inline
def _set(p: Problem, f: _Workspace, j: int, chosen: bool) -> None:
    option, change = p.options[j], int(chosen) - int(f.chosen[j])
    f.chosen[j] = chosen
    f.room[option.resource] -= change * option.weight
    f.room[-1] -= change * option.fetch


@inline
def _marginal(p: Problem, f: _Workspace, j: int) -> float:
    """What an option adds to the others that are chosen, apart from its CPU time."""
    gain: float = -p.options[j].cost
    for at in range(f.first_use[j], f.first_use[j + 1]):
        d, rival = f.demand_of[f.use[at]], 0.0
        for k in range(p.first_use[d], p.first_use[d + 1]):
            use = p.uses[k]
            rival = max(rival, use.benefit * (f.chosen[use.option] & (use.option != j)))
        gain += max(p.uses[f.use[at]].benefit - rival, 0.0)
    return gain


@inline
def _break_even(p: Problem, j: int, gain: float) -> float:
    """The price of its resource at which an option would just repay its `charge`."""
    option = p.options[j]
    if gain * option.weight < 2 * option.work:
        return float(gain**2 / (4 * option.work))
    return float((gain - option.work / option.weight) / option.weight) if option.weight else np.inf


@inline
def _rank_options(p: Problem, f: _Workspace, own: Array, fetch_price: float, rank: Array) -> tuple[bool, int]:
    """Lists in `taken` a resource's options with a positive gain, and writes their sort keys to `rank`.

    Returns whether the resource is a CPU, and how many were listed. The options share no demand, so their gains add up.
    """
    is_cpu, profitable = False, 0
    for j in own:
        is_cpu |= p.options[j].work > 0
        f.gain[j] = _marginal(p, f, j) - fetch_price * p.options[j].fetch
        if f.gain[j] > 0 and not p.options[j].required:
            f.taken[profitable], rank[profitable] = j, -_break_even(p, j, f.gain[j])
            profitable += 1
    return is_cpu, profitable


@inline
def _empty(p: Problem, f: _Workspace, own: Array) -> tuple[int, float]:
    """Closes a resource's chosen options, except the required ones. Lists all in `best`, and returns (count, gain)."""
    count, gain = 0, 0.0
    for j in own:
        if f.chosen[j]:
            f.best[count], count, gain = j, count + 1, gain + f.gain[j]
            _set(p, f, j, p.options[j].required)
    return count, gain


@inline
def _refill_cache(p: Problem, f: _Workspace, m: int, own: Array, ranked: Array) -> None:
    """Solves one cache's knapsack by a depth-first search, in order of gain per byte."""
    count, best = _empty(p, f, own)
    room, allowance, gain, depth, at = f.room[m], f.room[-1], 0.0, 0, 0
    for _ in range(_KNAPSACK_STEPS + len(ranked)):
        promising = at < len(ranked)
        if promising:
            j, option = ranked[at], p.options[ranked[at]]
            promising = (best - gain) * option.weight <= room * f.gain[j]
        if promising:
            if option.weight <= room and option.fetch <= allowance:
                room, allowance, gain = room - option.weight, allowance - option.fetch, gain + f.gain[j]
                f.taken[depth], depth = at, depth + 1
            at += 1
            continue
        if gain > best:
            best, count = gain, depth
            for k in range(depth):
                f.best[k] = ranked[f.taken[k]]
        if not depth:
            break
        depth -= 1
        j, at = ranked[f.taken[depth]], f.taken[depth] + 1
        room, allowance, gain = room + p.options[j].weight, allowance + p.options[j].fetch, gain - f.gain[j]
    for j in f.best[:count]:
        _set(p, f, j, True)


@inline
def _refill_cpu(p: Problem, f: _Workspace, m: int, own: Array, ranked: Array) -> None:
    """Adds the tasks in turn, each if it gains more than it slows the others."""
    before, best = _empty(p, f, own)
    best -= divide(p.options, f.best[:before], p.capacity[m], f.shares)[0]
    count, gain = 0, 0.0
    for j in own:
        if f.chosen[j]:
            f.taken[count], count, gain = j, count + 1, gain + f.gain[j]
    room, allowance = f.room[m], f.room[-1]
    delay, price = divide(p.options, f.taken[:count], p.capacity[m], f.shares)
    for j in ranked:
        option, f.taken[count] = p.options[j], j
        if option.weight <= room and option.fetch <= allowance and f.gain[j] > charge(option, price, p.capacity[m]):
            new_delay, new_price = divide(p.options, f.taken[: count + 1], p.capacity[m], f.shares)
            if f.gain[j] > new_delay - delay:
                count, gain, delay, price = count + 1, gain + f.gain[j], new_delay, new_price
                room, allowance = room - option.weight, allowance - option.fetch
    for j in f.taken[:count] if gain - delay > best else f.best[:before]:
        _set(p, f, j, True)
