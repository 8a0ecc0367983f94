"""Numbers ids 0, 1, 2, ... in the order of their first appearance."""

from typing import NamedTuple

import numpy as np

from cachebench.arrays import Array, read_only
from cachebench.hashing import bucket
from cachebench.jit import as_index, inline, kernel, prefetch, prefetch_once

_PIECE, _BATCH, _AHEAD = 1 << 16, 512, 48
_FIRST_PLACES, _HASHES = 1 << 21, 1 << 32


def number_ids(ids: Array) -> tuple[Array, Array, Array]:
    """Each id's number as int32; and for each number, its id and the position of its first appearance."""
    numbering, numbers = Numbering(ids), np.empty(len(ids), np.int32)
    for start in range(0, len(ids), _PIECE):
        numbering.take(numbers[start : start + _PIECE])
    return numbers, *numbering.distinct()


class _Known(NamedTuple):
    table: Array
    """Each entry is a number plus one, so that zeroed memory is empty. Its spare bits are a tag from the id's hash."""
    mask: int
    """Of the number in an entry."""
    key: Array
    """By number plus one. Frequent ids come early, and so lie close together."""
    first: Array


class Numbering:
    """Works through `ids` a piece at a time. While they are small they index the table, and from then on are hashed."""

    def __init__(self, ids: Array) -> None:
        self._ids, self._done, self._hashed, most = ids, 0, False, len(ids)
        # Room for as many ids as requests, since memory that is never touched costs nothing.
        by_number = np.zeros(most + 1, np.uint64), np.empty(most, np.int32)
        self._known = _Known(np.zeros(most, np.uint32), (1 << most.bit_length()) - 1, *by_number)
        self.count = 0
        """Of the distinct ids so far."""

    def distinct(self) -> tuple[Array, Array]:
        """By number: the id, and the position of its first appearance."""
        ids = self._known.key[1 : self.count + 1].view(np.int64 if self._ids.itemsize < 8 else self._ids.dtype)
        return ids.copy(), self._known.first[: self.count].astype(np.int64)

    def take(self, numbers: Array) -> Array:
        """Fills `numbers` with those of the next ids."""
        ids = self._ids[self._done : self._done + len(numbers)]
        keys = read_only((ids if ids.itemsize == 8 else ids.astype(np.int64)).view(np.uint64))
        small = 0
        if not self._hashed:
            small, self.count = _number_small(keys, numbers, self._known, self._done, self.count)
        if small < len(keys):
            self._make_room(self.count + len(keys))
            scratch = np.empty((2, _BATCH), np.uint32)
            self.count = _number(keys[small:], numbers[small:], self._known, self._done + small, self.count, scratch)
        self._done += len(keys)
        return numbers

    def _make_room(self, count: int) -> None:
        if not self._hashed or 2 * count > len(self._known.table):
            # Entering every id again is slow, so a table grows by more while much of the trace remains.
            wanted = count * (6 if 3 * self._done < len(self._ids) else 3)
            places = min(max(wanted, _FIRST_PLACES), 2 * len(self._ids))
            self._known = self._known._replace(table=np.zeros(1 << (places - 1).bit_length(), np.uint32))
            self._hashed = True
            _enter(self._known, self.count)


@inline
def _number_at(known: _Known, at: int, tag: int, key: int, position: int, count: int) -> tuple[int, int]:
    """The number at the key's place in the table, which is given one if it has none; and the new count."""
    if not known.table[at]:
        known.first[count], known.key[count + 1], count = position, key, count + 1
        known.table[at] = tag | count
    return (known.table[at] & known.mask) - 1, count


@kernel
def _number_small(keys: Array, numbers: Array, known: _Known, done: int, count: int) -> tuple[int, int]:
    """Stops at a key that is too large. Returns how many it has taken, and the new count."""
    for i in range(len(keys)):
        if keys[i] >= np.uint64(len(known.table)):
            return i, count
        prefetch_once(keys, i + _BATCH)
        if i + _AHEAD < len(keys):
            prefetch(known.table, keys[i + _AHEAD])
        numbers[i], count = _number_at(known, as_index(keys[i]), 0, keys[i], done + i, count)
    return len(keys), count


@inline
def _place(known: _Known, key: int, hashed: int) -> int:
    at = as_index(hashed & (len(known.table) - 1))
    while known.table[at] and (
        (known.table[at] ^ hashed) > known.mask or known.key[as_index(known.table[at] & known.mask)] != key
    ):
        at = as_index((at + 1) & (len(known.table) - 1))
    return at


@kernel
def _enter(known: _Known, count: int) -> None:
    for number in range(1, count + 1):
        prefetch(known.table, bucket(known.key[min(number + _AHEAD, count)], len(known.table)))
        hashed = bucket(known.key[number], _HASHES)
        known.table[_place(known, known.key[number], hashed)] = hashed & ~known.mask | number


@kernel
def _number(all_keys: Array, all_numbers: Array, known: _Known, done: int, count: int, scratch: Array) -> int:
    """Most ids are found at their first place. Loops without a branch settle those, and list the others."""
    hashes, unsettled, last = scratch[0], scratch[1], len(known.table) - 1
    for start in range(0, len(all_keys), _BATCH):
        keys, numbers, left = all_keys[start : start + _BATCH], all_numbers[start : start + _BATCH], 0
        for k in range(len(keys)):
            prefetch_once(keys, k + _BATCH)
            hashes[k] = bucket(keys[k], _HASHES)
            prefetch(known.table, hashes[k] & last)
        for k in range(len(keys)):
            entry = np.int64(known.table[as_index(hashes[k] & last)])
            numbers[k] = (entry & known.mask) * ((entry ^ np.int64(hashes[k])) <= known.mask) - 1
            prefetch(known.key, numbers[k] + 1)
        for k in range(len(keys)):
            unsettled[as_index(left)] = k
            left += (known.key[as_index(numbers[k] + 1)] != keys[k]) | (numbers[k] < 0)
        for k in unsettled[:left]:
            hashed = as_index(hashes[k])
            at = _place(known, keys[k], hashed)
            numbers[k], count = _number_at(known, at, hashed & ~known.mask, keys[k], done + start + k, count)
    return count
