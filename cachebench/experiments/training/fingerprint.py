"""Recognises a stretch of requests again, in a copy, an extension, an excerpt or another saving of its trace.

Saving can change ids, columns and the clock's zero, so a fingerprint is made of what it leaves: how far back each
request's item was last requested, and the rhythm of the times, which also survives a new order among ties.
"""

from base64 import b64decode, b64encode
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import xxhash

from cachebench.arrays import Array, read_only
from cachebench.hashing import mix
from cachebench.jit import allocating_kernel

# A phrase is this many events in a row. One with fewer distinct events could turn up in any trace.
_PHRASE, _LEAST_DISTINCT = 64, 16
# A repeat from further back is no event, since an excerpt may lack its first half.
_REACH = 256
# Machines repeat themselves, so a few phrases out of line prove nothing. Up to 3 of 1,024 recur in real block traces.
_MANY = 16
_KEPT = np.dtype([("hash", "<u8"), ("first", "<i4"), ("last", "<i4")])


@dataclass
class Fingerprint:
    whole: str
    """Of the whole stretch, which a trace that starts with it has too."""
    phrases: list[str]
    """Of repeats, and of times if it has any: a sample, with the requests that each spans, in base 64."""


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
        tracks = []
        for at, value, hashes in self._tracks:
            starts = np.flatnonzero(at[: len(hashes)] > _REACH)
            starts = starts[np.linspace(0, len(starts) - 1, min(sample, len(starts))).astype(np.int64)]
            rich = [k for k in starts if len(np.unique(value[k : k + _PHRASE])) >= _LEAST_DISTINCT]
            kept = np.array([(hashes[k], at[k], at[k + _PHRASE - 1]) for k in rich], _KEPT)
            tracks.append(b64encode(kept[np.unique(kept["hash"], return_index=True)[1]].tobytes()).decode())
        return Fingerprint(self._whole(len(self._item)), tracks)

    def end_of(self, stretch: Fingerprint, requests: int) -> int:
        """How many of these requests it takes to get past the stretch, which is 0 if none of it is here.

        Where the requests go round in a loop, the first lap counts.
        """
        if requests <= len(self._item) and self._whole(requests) == stretch.whole:
            return requests
        ends, guesses = [], [0]
        for (at, _, hashes), text in zip(self._tracks, stretch.phrases, strict=False):
            kept = np.frombuffer(b64decode(text), _KEPT)
            found = np.flatnonzero(np.isin(hashes, kept["hash"]))
            which = np.searchsorted(kept["hash"], hashes[found])
            # In another cut of the trace, the phrases that it could hold are there, all shifted alike.
            shift, votes = np.unique(at[found] - kept["first"][which], return_counts=True)
            within = np.searchsorted(np.sort(kept["last"]), len(self._item) - shift)
            within -= np.searchsorted(np.sort(kept["first"]), _REACH - shift)
            if len(aligned := shift[2 * votes > within]):
                ends.append(aligned[votes[2 * votes > within].argmax()] + requests)
            # Rows have been added or taken out, if many are there and still do not line up.
            earliest = found[np.unique(which, return_index=True)[1]]
            if len(earliest) >= _MANY:
                guesses.append(at[earliest.max() + _PHRASE - 1] + 1)
        return int(max(ends or guesses))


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
