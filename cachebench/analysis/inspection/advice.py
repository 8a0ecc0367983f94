"""Suggests a slot length and capacities to start from.

They follow from the trace alone, not from a policy's results.
"""

import bisect
import math
from itertools import islice

import numpy as np

from cachebench.arrays import Array, read_only
from cachebench.config.units import parse_seconds, show_bytes
from cachebench.jit import kernel
from cachebench.stages.observation import slot_starts

_SLOTS = (
    "1ms",
    "10ms",
    "100ms",
    "1s",
    "5s",
    "10s",
    "30s",
    "60s",
    "5min",
    "10min",
    "30min",
    "1h",
    "6h",
    "1d",
    "7d",
    "28d",
)
_MIN_REQUESTS_PER_SLOT, _MAX_PLANS, _PLANS_PER_HALF_LIFE = 100, 2000, 4
_NEVER = np.iinfo(np.int32).max


def suggest_slot(time_s: Array, half_life_s: float | None) -> str:
    """Returns the shortest slot length that gives enough requests in a slot to learn from, and not too many plans.

    If popularity drifts quickly, the slot is shortened so that several plans fall within its half-life.
    """
    seconds = [parse_seconds("slot", slot) for slot in _SLOTS]
    most_busy = min(_MAX_PLANS, max(1, len(time_s) // _MIN_REQUESTS_PER_SLOT))
    at = bisect.bisect_left(
        seconds, True, hi=len(seconds) - 1, key=lambda slot_s: _few_busy_slots(time_s, slot_s, most_busy)
    )
    if half_life_s:
        at = min(at, max(bisect.bisect_right(seconds, half_life_s / _PLANS_PER_HALF_LIFE) - 1, 0))
    return _SLOTS[at]


def _few_busy_slots(time_s: Array, slot_s: float, most: int) -> bool:
    """Returns whether at most `most` slots of this length have a request."""
    return next(islice(slot_starts(time_s, slot_s), most, None), None) is None


def suggest_capacities(item: Array, size_bytes: Array | None, shares: list[float]) -> list[str]:
    """Returns, for each share, about the capacity at which LRU hits that share of the repeated requests.

    A cache that keeps each item for the next n requests hits the repeats that come within n requests. Its mean
    occupancy is Denning's working-set size, and LRU with that capacity behaves much the same. Capacities count objects
    if there are no sizes. At least one item must be repeated.
    """
    gap = np.empty(len(item), np.int32)
    _next_request_gaps(read_only(item), np.zeros(int(item.max()) + 1, np.int32), gap)
    capacities = []
    for window in np.quantile(gap[gap < _NEVER], shares, method="inverted_cdf"):
        held = np.minimum(gap, window)
        mean = held.mean() if size_bytes is None else np.multiply(held, size_bytes, dtype=np.float64).mean()
        capacities.append(str(_round_up(mean)) if size_bytes is None else _in_bytes(_round_up(mean)))
    return capacities


@kernel
def _next_request_gaps(item: Array, following: Array, gap: Array) -> None:
    """Fills `gap` with the number of requests from each request to the next one for the same item, or with _NEVER."""
    for i in range(len(item) - 1, -1, -1):
        gap[i] = following[item[i]] - i if following[item[i]] else _NEVER
        following[item[i]] = i


def _round_up(value: float) -> int:
    """Rounds up to two significant digits."""
    step = int(10 ** max(0, math.floor(math.log10(value)) - 1))
    return math.ceil(value / step) * step


def _in_bytes(count: int) -> str:
    """Writes a size as a setting takes it, such as 1.5GB."""
    return show_bytes(count).replace(" ", "")
