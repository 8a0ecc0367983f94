"""Numbers ids 0, 1, 2, ... in the order of their first appearance."""

from typing import NamedTuple

import numpy as np

from cachebench.arrays import Array, read_only
from cachebench.hashing import bucket
from cachebench.jit import as_index, inline, kernel, prefetch, prefetch_once

_CHUNK, _BATCH, _AHEAD = 1 << 16, 512, 48
_MIN_BUCKETS, _HASH_RANGE = 1 << 21, 1 << 32


def number_ids(ids: Array) -> tuple[Array, Array, Array]:
    """Returns each id's number as int32, and for each number its id and the position of its first appearance."""
    numbering, numbers = Numbering(ids), np.empty(len(ids), np.int32)
    for start in range(0, len(ids), _CHUNK):
        numbering.take(numbers[start : start + _CHUNK])
    return numbers, *numbering.distinct()


class _IdTable(NamedTuple):
    """The ids seen so far. `first` holds, for each number, the position at which its id first appeared."""

    table: Array
    """The lookup table. An entry holds a number plus one, so 0 means empty, and its high bits hold a hash tag."""
    mask: int
    """The bit mask that selects the number in an entry."""
    key: Array
    """The id of each number, at index number + 1. Popular ids appear early, so they share CPU cache lines."""
    first: Array


class Numbering:
    """Numbers `ids` incrementally, one chunk at a time.

    As long as every id is smaller than the length of the trace, ids index the table directly. From the first larger id
    on, the table is a hash table with linear probing.
    """

    def __init__(self, ids: Array) -> None:
        self._ids, self._done, self._hashed, most = ids, 0, False, len(ids)
        # Allocate for as many ids as there are requests. Pages that are never touched use no physical memory.
        by_number = np.zeros(most + 1, np.uint64), np.empty(most, np.int32)
        self._known = _IdTable(np.zeros(most, np.uint32), (1 << most.bit_length()) - 1, *by_number)
        self.count = 0
        """The number of distinct ids so far."""

    def distinct(self) -> tuple[Array, Array]:
        """Returns, for each number, its id and the position of its first appearance."""
        ids = self._known.key[1 : self.count + 1].view(np.int64 if self._ids.itemsize < 8 else self._ids.dtype)
        return ids.copy(), self._known.first[: self.count].astype(np.int64)

    def take(self, numbers: Array) -> Array:
        """Fills `numbers` with the numbers of the next `len(numbers)` ids, and returns it."""
        ids = self._ids[self._done : self._done + len(numbers)]
        keys = read_only((ids if ids.itemsize == 8 else ids.astype(np.int64)).view(np.uint64))
        direct = 0
        if not self._hashed:
            direct, self.count = _number_direct(keys, numbers, self._known, self._done, self.count)
        if direct < len(keys):
            self._grow_table(self.count + len(keys))
            scratch = np.empty((2, _BATCH), np.uint32)
            self.count = _number_hashed(
                keys[direct:], numbers[direct:], self._known, self._done + direct, self.count, scratch
            )
        self._done += len(keys)
        return numbers

    def _grow_table(self, count: int) -> None:
        if not self._hashed or 2 * count > len(self._known.table):
            # Rehashing is slow, so the table grows by a larger factor while much of the trace remains.
            wanted = count * (6 if 3 * self._done < len(self._ids) else 3)
            buckets = min(max(wanted, _MIN_BUCKETS), 2 * len(self._ids))
            self._known = self._known._replace(table=np.zeros(1 << (buckets - 1).bit_length(), np.uint32))
            self._hashed = True
            _rehash(self._known, self.count)


@inline
def _get_or_assign(known: _IdTable, at: int, tag: int, key: int, position: int, count: int) -> tuple[int, int]:
    """Returns the number in bucket `at` and the new count of ids. An empty bucket gets the next number."""
    if not known.table[at]:
        known.first[count], known.key[count + 1], count = position, key, count + 1
        known.table[at] = tag | count
    return (known.table[at] & known.mask) - 1, count


@kernel
def _number_direct(keys: Array, numbers: Array, known: _IdTable, done: int, count: int) -> tuple[int, int]:
    """Numbers keys by direct indexing, up to the first that is too large.

    Returns how many, and the new count of ids.
    """
    for i in range(len(keys)):
        if keys[i] >= np.uint64(len(known.table)):
            return i, count
        prefetch_once(keys, i + _BATCH)
        if i + _AHEAD < len(keys):
            prefetch(known.table, keys[i + _AHEAD])
        numbers[i], count = _get_or_assign(known, as_index(keys[i]), 0, keys[i], done + i, count)
    return len(keys), count


@inline
def _probe(known: _IdTable, key: int, hashed: int) -> int:
    """Returns the bucket that holds the key, or else the empty bucket where it belongs."""
    at = as_index(hashed & (len(known.table) - 1))
    while known.table[at] and (
        (known.table[at] ^ hashed) > known.mask or known.key[as_index(known.table[at] & known.mask)] != key
    ):
        at = as_index((at + 1) & (len(known.table) - 1))
    return at


@kernel
def _rehash(known: _IdTable, count: int) -> None:
    for number in range(1, count + 1):
        prefetch(known.table, bucket(known.key[min(number + _AHEAD, count)], len(known.table)))
        hashed = bucket(known.key[number], _HASH_RANGE)
        known.table[_probe(known, known.key[number], hashed)] = hashed & ~known.mask | number


@kernel
def _number_hashed(all_keys: Array, all_numbers: Array, known: _IdTable, done: int, count: int, scratch: Array) -> int:
    """Numbers keys through the hash table, and returns the new count of ids.

    Most keys are in the first bucket probed. Branch-free loops with CPU prefetching resolve those in batches, and only
    the remaining keys take the slower probing loop.
    """
    hashes, unresolved, last = scratch[0], scratch[1], len(known.table) - 1
    for start in range(0, len(all_keys), _BATCH):
        keys, numbers, left = all_keys[start : start + _BATCH], all_numbers[start : start + _BATCH], 0
        for k in range(len(keys)):
            prefetch_once(keys, k + _BATCH)
            hashes[k] = bucket(keys[k], _HASH_RANGE)
            prefetch(known.table, hashes[k] & last)
        for k in range(len(keys)):
            entry = np.int64(known.table[as_index(hashes[k] & last)])
            numbers[k] = (entry & known.mask) * ((entry ^ np.int64(hashes[k])) <= known.mask) - 1
            prefetch(known.key, numbers[k] + 1)
        for k in range(len(keys)):
            unresolved[as_index(left)] = k
            left += (known.key[as_index(numbers[k] + 1)] != keys[k]) | (numbers[k] < 0)
        for k in unresolved[:left]:
            hashed = as_index(hashes[k])
            at = _probe(known, keys[k], hashed)
            numbers[k], count = _get_or_assign(known, at, hashed & ~known.mask, keys[k], done + start + k, count)
    return count
