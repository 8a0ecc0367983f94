"""Recognises training requests in a copy, an extension, an excerpt or a re-export of their trace.

Exporting can change ids, columns and the clock's origin, so a fingerprint uses two sequences of events that it leaves
alone. One is the re-requests, each with the number of requests since its item was last requested. The other is the
steps between distinct timestamps, which also survive a reordering of simultaneous requests. Each window of consecutive
events, called a phrase (a shingle), is hashed, and the fingerprint keeps a sample of the hashes.
"""

from base64 import b64decode, b64encode
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import xxhash

from cachebench.arrays import Array, read_only
from cachebench.hashing import mix
from cachebench.jit import allocating_kernel

# The events in a phrase, and how many must be distinct. A more repetitive phrase could turn up in any trace.
_PHRASE_LENGTH, _MIN_DISTINCT = 64, 16
# A re-request after a longer gap is ignored, since an excerpt may lack the earlier request.
_MAX_GAP = 256
# Phrases that match at inconsistent offsets prove an overlap only if there are this many. Programs repeat their access
# patterns, and up to 3 phrases of 1,024 recur in real block traces.
_MIN_UNALIGNED = 16
_SAMPLED_PHRASE = np.dtype([("hash", "<u8"), ("first", "<i4"), ("last", "<i4")])


@dataclass
class Fingerprint:
    whole: str
    """The hash of all the requests' gaps, which matches any trace that starts with the same requests."""
    phrases: list[str]
    """The sampled phrases of re-requests, and of times if there are any, with their positions, in base 64."""


class RequestPattern:
    """A workload's pattern of re-requests and times, which does not depend on the items' ids."""

    def __init__(self, item: Array, time_s: Array | None) -> None:
        self._item, self._time_s = item, time_s

    @cached_property
    def _gaps(self) -> Array:
        gaps: Array = _gaps(read_only(np.ascontiguousarray(self._item, np.int32)), int(self._item.max()) + 1)
        return gaps

    def _whole(self, requests: int) -> str:
        return xxhash.xxh3_128_hexdigest(self._gaps[:requests].astype("<i4", copy=False).data)

    @cached_property
    def _sequences(self) -> list[tuple[Array, Array, Array]]:
        """The event sequences, each as its events' request numbers, their values, and the hashes of its phrases."""
        at = np.flatnonzero((self._gaps > 0) & (self._gaps <= _MAX_GAP))
        events = [(at[1:], np.diff(at) * (_MAX_GAP + 1) + self._gaps[at[1:]])]
        if self._time_s is not None:
            step_s = np.diff(self._time_s)
            at = np.flatnonzero(step_s) + 1
            milliseconds = np.rint(np.minimum(step_s[at[1:] - 1], 1e6) * 1000).astype(np.int64)
            events.append((at[1:], (np.diff(at) << 30) + milliseconds))
        return [(at, value, _phrases(value)) for at, value in events]

    def fingerprint(self, sample: int) -> Fingerprint:
        """Samples up to `sample` phrases from each sequence, evenly spread from the first to the last."""
        samples = []
        for at, value, hashes in self._sequences:
            starts = np.flatnonzero(at[: len(hashes)] > _MAX_GAP)
            starts = starts[np.linspace(0, len(starts) - 1, min(sample, len(starts))).astype(np.int64)]
            varied = [k for k in starts if len(np.unique(value[k : k + _PHRASE_LENGTH])) >= _MIN_DISTINCT]
            kept = np.array([(hashes[k], at[k], at[k + _PHRASE_LENGTH - 1]) for k in varied], _SAMPLED_PHRASE)
            samples.append(b64encode(kept[np.unique(kept["hash"], return_index=True)[1]].tobytes()).decode())
        return Fingerprint(self._whole(len(self._item)), samples)

    def end_of(self, trained: Fingerprint, requests: int) -> int:
        """The position in this workload where the `requests` training requests end, or 0 if none of them is here.

        If the workload repeats them, their first occurrence counts.
        """
        if requests <= len(self._item) and self._whole(requests) == trained.whole:
            return requests
        ends, guesses = [], [0]
        for (at, _, hashes), text in zip(self._sequences, trained.phrases, strict=False):
            kept = np.frombuffer(b64decode(text), _SAMPLED_PHRASE)
            found = np.flatnonzero(np.isin(hashes, kept["hash"]))
            which = np.searchsorted(kept["hash"], hashes[found])
            # In an excerpt or an extension, most of the phrases that fall within it are found, at one common offset.
            shift, votes = np.unique(at[found] - kept["first"][which], return_counts=True)
            within = np.searchsorted(np.sort(kept["last"]), len(self._item) - shift)
            within -= np.searchsorted(np.sort(kept["first"]), _MAX_GAP - shift)
            if len(aligned := shift[2 * votes > within]):
                ends.append(aligned[votes[2 * votes > within].argmax()] + requests)
            # If many phrases are found but share no offset, rows have been added or removed.
            earliest = found[np.unique(which, return_index=True)[1]]
            if len(earliest) >= _MIN_UNALIGNED:
                guesses.append(at[earliest.max() + _PHRASE_LENGTH - 1] + 1)
        return int(max(ends or guesses))


@allocating_kernel
def _gaps(item: Array, items: int) -> Array:
    """For each request, how many requests ago its item was last requested, or 0 for a first request."""
    last, gaps = np.full(items, -1, np.int64), np.zeros(len(item), np.int32)
    for k in range(len(item)):
        if last[item[k]] >= 0:
            gaps[k] = k - last[item[k]]
        last[item[k]] = k
    return gaps


@allocating_kernel
def _phrases(value: Array) -> Array:
    """The hash of the phrase that starts at each event, by a rolling polynomial hash."""
    hashes = np.zeros(max(len(value) - _PHRASE_LENGTH + 1, 0), np.uint64)
    base, leaving, rolling = np.uint64(0x9E3779B97F4A7C15), np.uint64(1), np.uint64(0)
    for _ in range(_PHRASE_LENGTH):
        leaving *= base
    for k in range(len(value)):
        rolling = rolling * base + mix(0, value[k])
        if k >= _PHRASE_LENGTH:
            rolling -= leaving * mix(0, value[k - _PHRASE_LENGTH])
        if k >= _PHRASE_LENGTH - 1:
            hashes[k - _PHRASE_LENGTH + 1] = rolling
    return hashes
