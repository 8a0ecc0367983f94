"""A price on the prefetch allowance, which rises while it is spent faster than it is earned.

It is not in the patent.
"""

import math

from cachebench.stages import Observation

# The price's logarithm moves by _RESPONSE for each mean request's worth of allowance that is spent above or below the
# target, and by at most _MOST_MOVE in a plan.
_RESPONSE, _MOST_MOVE = 0.002, 0.3
# The target is 70% of the newly earned allowance when none is saved, and rises to 170% with this many requests' worth.
_SAVINGS_REQUESTS = 1500
_LEAST, _MOST = 1e-5, 10.0


class AllowancePrice:
    def __init__(self, budget: float) -> None:
        self._budget, self._price, self._requests, self._bytes = budget, 0.003, 0, 1.0

    def per_byte(self, seen: Observation, spent_bytes: float) -> float:
        """Updates the price and returns it for one byte. `spent_bytes` is what the last plan prefetched."""
        requested_bytes = float(seen.requests.size_bytes.sum())
        self._requests += len(seen.requests)
        self._bytes += requested_bytes
        mean_bytes = self._bytes / self._requests
        savings = seen.allowance_bytes / (self._budget * mean_bytes * _SAVINGS_REQUESTS)
        excess = (spent_bytes / self._budget - requested_bytes * (0.7 + min(savings, 1))) / mean_bytes
        self._price *= math.exp(min(max(_RESPONSE * excess, -_MOST_MOVE), _MOST_MOVE))
        self._price = min(max(self._price, _LEAST), _MOST)
        return self._price / mean_bytes
