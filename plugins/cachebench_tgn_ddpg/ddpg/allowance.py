"""Not in the patent: a price on the allowance, which rises while it is spent faster than it is earned."""

import math

from cachebench.stages import Observation

# The price's logarithm moves by this much for each request's worth of allowance that is spent too much, or too little.
_RESPONSE, _MOST_MOVE = 0.002, 0.3
# With nothing saved it aims to spend 70% of the income, and with this many requests' worth, 170%.
_SAVINGS_REQUESTS = 1500
_LEAST, _MOST = 1e-5, 10.0


class AllowancePrice:
    def __init__(self, budget: float) -> None:
        self._budget, self._price, self._requests, self._bytes = budget, 0.003, 0, 1.0

    def of_a_byte(self, seen: Observation, spent_bytes: float) -> float:
        """`spent_bytes` is what the last plan ordered."""
        requested_bytes = float(seen.requests.size_bytes.sum())
        self._requests += len(seen.requests)
        self._bytes += requested_bytes
        mean_bytes = self._bytes / self._requests
        savings = seen.allowance_bytes / (self._budget * mean_bytes * _SAVINGS_REQUESTS)
        excess = (spent_bytes / self._budget - requested_bytes * (0.7 + min(savings, 1))) / mean_bytes
        self._price *= math.exp(min(max(_RESPONSE * excess, -_MOST_MOVE), _MOST_MOVE))
        self._price = min(max(self._price, _LEAST), _MOST)
        return self._price / mean_bytes
