"""The continuous part of P6: how tasks divide a CPU."""

import numpy as np

from cachebench.arrays import Array, Record
from cachebench.jit import inline


@inline
def charge(option: Record, price: float, capacity: float) -> float:
    """The least that an open option costs in delay and resource use, when a unit of its resource costs `price`."""
    if not option.work:
        return float(price * option.weight)
    share = max(min(np.sqrt(option.work / price), capacity), option.weight)
    return float(option.work / share + price * share)


@inline
def divide(options: Array, members: Array, capacity: float, shares: Array) -> tuple[float, float]:
    """Writes the best shares for `members`, which must fit. Returns their sum of work / share, and the CPU's price.

    Shares are proportional to the square root of the work, except where a deadline demands more.
    """
    scale = np.inf
    while True:
        room, roots = capacity, 0.0
        for j in members:
            root = np.sqrt(options[j].work)
            if root and scale * root > options[j].weight:
                roots += root
            else:
                room -= options[j].weight
        if not roots or room / roots >= scale:
            break
        scale = max(room, 0.0) / roots
    total = 0.0
    for j in members:
        work = options[j].work
        shares[j] = max(options[j].weight, scale * np.sqrt(work)) if work else options[j].weight
        total += work / shares[j] if work else 0.0
    return total, 1 / scale**2 if scale else 0.0
