"""Adds up outcomes, in a pass of its own after each block of requests."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cachebench.arrays import Array, Record, grown, record
from cachebench.engine.routes import NEIGHBOUR_EDGE, OWN_EDGE
from cachebench.engine.state import Columns, deadline_of
from cachebench.jit import inline, kernel, natural, prefetch
from cachebench.stages import Served, slot_of

BY_PATH = record(requests=np.int64, requested_bytes=np.int64, delay_s=np.float64, energy_j=np.float64)
TOTALS = record(
    backhaul_bytes=np.int64,
    prefetch_bytes=np.int64,
    prefetch_energy_j=np.float64,
    uncached_delay_s=np.float64,
    uncached_energy_j=np.float64,
    deadline_misses=np.int64,
    rated=np.int64,
    satisfaction=np.float64,
)
SLOT = record(
    slot=np.int64,
    requests=np.int64,
    scored_requests=np.int64,
    hits=np.int64,
    requested_bytes=np.int64,
    backhaul_bytes=np.int64,
    prefetch_bytes=np.int64,
    delay_s=np.float64,
    energy_j=np.float64,
)
# A delay's bin is the top of its float32 bits: 1,024 bins for each doubling.
_DROPPED_BITS = 13
_AHEAD = 32


class _Scores(NamedTuple):
    by_path: Array
    totals: Array
    histogram: Array


class Tally:
    """The series covers the whole run, and everything else the scored part."""

    def __init__(self, slot_s: float) -> None:
        self.slot_s = slot_s
        self._series, self.slots = np.zeros(0, SLOT), 0
        self.by_path = np.zeros((2, len(Served)), BY_PATH)
        """Downloads, then tasks."""
        self.totals = np.zeros(1, TOTALS)
        self._histogram = np.zeros(1 << (31 - _DROPPED_BITS), np.int64)

    @property
    def series(self) -> Array:
        return self._series[: self.slots]

    def add(self, w: Columns, first: int, outcomes: Array, scored: bool, which: Array | None = None) -> int:
        """Returns the bytes requested. The requests take the outcomes in turn, or those that `which` names."""
        which = np.arange(len(outcomes)) if which is None else which
        self._series = grown(self._series, self.slots + len(which))
        scores = _Scores(self.by_path, self.totals, self._histogram)
        self.slots, requested_bytes = _add(
            w, first, outcomes, which, self._series, self.slots, self.slot_s, scored, scores
        )
        return requested_bytes

    def add_prefetches(self, size_bytes: int, backhaul_bytes: int, energy_j: float, scored: bool) -> None:
        """In the series they count towards the last busy slot."""
        for table, energy in [(self.series[-1:], "energy_j"), (self.totals, "prefetch_energy_j")][: 1 + scored]:
            table["prefetch_bytes"] += size_bytes
            table["backhaul_bytes"] += backhaul_bytes
            table[energy] += energy_j

    def delay_quantiles(self, shares: Sequence[float]) -> list[float]:
        """The least delay that each share of the requests do not exceed, to within 0.05%."""
        counts = self._histogram.cumsum()
        found = np.searchsorted(counts, np.ceil(np.round(np.multiply(shares, counts[-1]), 6))).astype(np.int32)
        middle = (found << _DROPPED_BITS) + (1 << (_DROPPED_BITS - 1))
        return [float(delay_s) for delay_s in np.where(found > 0, middle.view(np.float32), 0)]


@kernel
def _add(
    w: Columns,
    first: int,
    outcomes: Array,
    which: Array,
    series: Array,
    slots: int,
    slot_s: float,
    scored: bool,
    scores: _Scores,
) -> tuple[int, int]:
    """The sums are local variables as far as they can be, because each would otherwise wait for its last store."""
    total, count = scores.totals[0], len(which)
    late, uncached_s, uncached_j = 0, total.uncached_delay_s, total.uncached_energy_j
    k = all_bytes = 0
    while k < count:
        slot = slot_of(w.time_s[natural(first + k)], slot_s)
        slots += slots == 0 or series[slots - 1].slot != slot
        start, hits, requested_bytes, backhaul_bytes, delay_s, energy_j = k, 0, 0, 0, 0.0, 0.0
        while k < count and w.time_s[natural(first + k)] < (slot + 1) * slot_s:
            out, request = outcomes[natural(which[natural(k)])], natural(first + k)
            hits += out.served <= NEIGHBOUR_EDGE
            requested_bytes += w.size_bytes[request]
            backhaul_bytes += out.backhaul_bytes
            delay_s += out.delay_s
            energy_j += out.energy_j
            if scored:
                uncached_s += out.uncached_delay_s
                uncached_j += out.uncached_energy_j
                late += out.delay_s > deadline_of(w, request)
                _score(w, request, out, scores)
            k += 1
        row = series[slots - 1]
        row.slot = slot
        row.requests += k - start
        row.scored_requests += (k - start) * scored
        row.hits += hits
        row.requested_bytes += requested_bytes
        row.backhaul_bytes += backhaul_bytes
        row.delay_s += delay_s
        row.energy_j += energy_j
        total.backhaul_bytes += backhaul_bytes * scored
        all_bytes += requested_bytes
    total.deadline_misses += late
    total.uncached_delay_s, total.uncached_energy_j = uncached_s, uncached_j
    return slots, all_bytes


@inline
def _score(w: Columns, request: int, out: Record, scores: _Scores) -> None:
    if request + _AHEAD < len(w.item):
        prefetch(w.deadline_s, w.item[natural(request + _AHEAD)])
    path = scores.by_path[np.uint8(out.is_task), out.served]
    path.requests += 1
    path.requested_bytes += w.size_bytes[request]
    path.delay_s += out.delay_s
    path.energy_j += out.energy_j
    if not np.isnan(w.rating[request]):
        scores.totals[0].rated += 1
        scores.totals[0].satisfaction += w.rating[request] * (out.served <= OWN_EDGE)
    scores.histogram[np.float32(out.delay_s).view(np.uint32) >> _DROPPED_BITS] += 1
