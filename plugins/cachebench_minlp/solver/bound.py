"""The upper bound. By weak Lagrangian duality it holds at any multipliers, however far they are from converged."""

from cachebench.arrays import Array
from cachebench.jit import inline
from cachebench_minlp.solver.problem import Problem
from cachebench_minlp.solver.shares import charge


@inline
def dual_bound(p: Problem, demand_price: Array, price: Array, gain: Array) -> float:
    """The Lagrangian dual at these prices, none of which may be negative.

    `price` is for a unit of each resource, and then of the allowance. With those constraints priced, each option is a
    problem of its own. `gain` receives the value of opening each.
    """
    bound = price[-1] * p.allowance
    for m in range(len(p.capacity)):
        bound += price[m] * p.capacity[m]
    for j in range(len(gain)):
        option, m = p.options[j], p.options[j].resource
        gain[j] = -option.cost - price[-1] * option.fetch - charge(option, price[m], p.capacity[m])
    for d in range(len(demand_price)):
        bound += demand_price[d]
        for k in range(p.first_use[d], p.first_use[d + 1]):
            gain[p.uses[k].option] += max(p.uses[k].benefit - demand_price[d], 0.0)
    for j in range(len(gain)):
        bound += gain[j] if p.options[j].required else max(gain[j], 0.0)
    return float(bound)
