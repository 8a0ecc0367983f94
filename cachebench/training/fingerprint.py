"""Recognises a stretch of requests again, in a copy, an extension, an excerpt or another saving of its trace.

Saving can change ids, columns and the clock's zero, so a fingerprint is made of what it leaves: how far back each
request's item was last requested, and the rhythm of the times, which also survives a new order among ties.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import xxhash

from cachebench.arrays import Array, read_only
from cachebench.dice import mix
from cachebench.jit import allocating_kernel

# A phrase is this many events in a row. One with fewer distinct events could turn up in any trace.
_PHRASE, _LEAST_DISTINCT = 64, 16
# A repeat from further back is no event, since an excerpt may lack its first half.
_REACH = 256


@dataclass
class Fingerprint:
    whole: str
    """Of the whole stretch, which a trace that starts with it has too."""
    phrases: str
    """64-bit hashes of a sample of its phrases, in hexadecimal."""


class Pattern:
    """The requests of a workload, without their names."""

    def __init__(self, item: Array, time_s: Array | None) -> None:
        self._item, self._time_s = item, time_s

    @cached_property
    def _gaps(self) -> Array:
        gaps: Array = _gaps(read_only(np.ascontiguousarray(self._item, np.int32)), int(self._item.max()) + 1)
        return gaps

    def _whole(self, requests: int) -> str:
        return xxhash.xxh3_128_hexdigest(self._gaps[:requests].astype("<i4", copy=False).data)

    @cached_property
    def _tracks(self) -> list[tuple[Array, Array, Array]]:
        """For repeats and for times: each event's request, its value, and the hash of the phrase that it opens."""
        at = np.flatnonzero((self._gaps > 0) & (self._gaps <= _REACH))
        events = [(at[1:], np.diff(at) * (_REACH + 1) + self._gaps[at[1:]])]
        if self._time_s is not None:
            step_s = np.diff(self._time_s)
            at = np.flatnonzero(step_s) + 1
            milliseconds = np.rint(np.minimum(step_s[at[1:] - 1], 1e6) * 1000).astype(np.int64)
            events.append((at[1:], (np.diff(at) << 30) + milliseconds))
        return [(at, value, _phrases(value)) for at, value in events]

    def fingerprint(self, sample: int) -> Fingerprint:
        """Of each kind it keeps `sample` phrases, evenly spread, with the first and the last."""
        kept = []
        for _, value, phrases in self._tracks:
            starts = np.unique(np.linspace(0, len(phrases) - 1, min(sample, len(phrases))).astype(np.int64))
            kept += [phrases[k] for k in starts if len(np.unique(value[k : k + _PHRASE])) >= _LEAST_DISTINCT]
        return Fingerprint(self._whole(len(self._item)), np.array(kept, "<u8").tobytes().hex())

    def starts_with(self, stretch: Fingerprint, requests: int) -> bool:
        return requests <= len(self._item) and self._whole(requests) == stretch.whole

    def shares(self, stretch: Fingerprint, first: int) -> bool:
        """Whether the requests from `first` on have a phrase of the stretch that the earlier ones do not have too."""
        wanted = np.frombuffer(bytes.fromhex(stretch.phrases), "<u8")
        for at, _, phrases in self._tracks:
            found = np.flatnonzero(np.isin(phrases, wanted))
            late = at[found + _PHRASE - 1] >= first
            if not np.isin(phrases[found[late]], phrases[found[~late]]).all():
                return True
        return False


@allocating_kernel
def _gaps(item: Array, items: int) -> Array:
    """How many requests ago each one's item was last requested, or 0."""
    last, gaps = np.full(items, -1, np.int64), np.zeros(len(item), np.int32)
    for k in range(len(item)):
        if last[item[k]] >= 0:
            gaps[k] = k - last[item[k]]
        last[item[k]] = k
    return gaps


@allocating_kernel
def _phrases(value: Array) -> Array:
    """A rolling polynomial hash."""
    hashes = np.zeros(max(len(value) - _PHRASE + 1, 0), np.uint64)
    base, leaving, rolling = np.uint64(0x9E3779B97F4A7C15), np.uint64(1), np.uint64(0)
    for _ in range(_PHRASE):
        leaving *= base
    for k in range(len(value)):
        rolling = rolling * base + mix(0, value[k])
        if k >= _PHRASE:
            rolling -= leaving * mix(0, value[k - _PHRASE])
        if k >= _PHRASE - 1:
            hashes[k - _PHRASE + 1] = rolling
    return hashes
