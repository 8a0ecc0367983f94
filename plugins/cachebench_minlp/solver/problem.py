"""The patent's problems P5 and P6 in one form.

An *option* y is a copy in a cache, or a task's offloading. A *use* h serves a demand by one option.

    maximise    sum benefit_k h_k - sum over open options (cost_j + work_j / f_j)
    subject to  h_k <= y_j,  and sum h_k <= 1 for each demand
                f_j >= weight_j y_j,  and sum f_j <= capacity for each resource
                sum fetch_j y_j <= allowance,  with h and y binary

A copy has no work, so it takes just its weight, in bytes. An offloaded task's weight is the least CPU share that meets
its deadline, and more of the CPU makes it faster. A demand that uses nothing is worth 0: a miss, or local computing.
"""

from typing import NamedTuple

import numpy as np

from cachebench.arrays import Array, record
from cachebench.sorting import firsts, order_by

OPTION = record(
    resource=np.int64, weight=np.float64, cost=np.float64, fetch=np.float64, work=np.float64, required=np.bool_
)
USE = record(option=np.int64, benefit=np.float64)
CLOSED, OPEN, FREE = 0, 1, 2


class Problem(NamedTuple):
    options: Array
    """Options in any order. Solving is fastest if those that share demands are together, with the most shared last."""
    uses: Array
    first_use: Array
    """(demands + 1,): where each demand's uses start. A demand's uses must be of options on different resources."""
    capacity: Array
    allowance: float


def make_problem(
    options: Array, demand: Array, option: Array, benefit: Array, capacity: Array, allowance: float
) -> Problem:
    """Builds a problem. `demand`, `option` and `benefit` have a row for each use, and any integers can name demands."""
    order = order_by(demand)
    uses = np.zeros(len(order), USE)
    uses["option"], uses["benefit"] = option[order], benefit[order]
    first_use = np.append(firsts(demand[order]), len(order))
    return Problem(options, uses, first_use, capacity.astype(np.float64), float(allowance))
