"""Numbers ids 0, 1, 2, ... in the order of their first appearance."""

from typing import NamedTuple

import numpy as np

from cachebench.arrays import Array, grown, read_only
from cachebench.dice import bucket
from cachebench.jit import inline, kernel, natural, prefetch

_PIECE, _BATCH, _AHEAD = 1 << 16, 512, 48
_FIRST_PLACES, _MOST_PLACES = 1 << 21, 1 << 32


def number_ids(ids: Array) -> tuple[Array, Array, Array]:
    """Each id's number as int32; and for each number, its id and the position of its first appearance."""
    numbering, numbers = Numbering(ids), np.empty(len(ids), np.int32)
    for start in range(0, len(ids), _PIECE):
        numbering.take(numbers[start : start + _PIECE])
    return numbers, numbering.distinct, numbering.first


class _Known(NamedTuple):
    table: Array
    """Holds each number plus one, so that fresh zeroed memory is empty."""
    key: Array
    """By number plus one. Frequent ids come early, and so lie close together."""
    first: Array


class Numbering:
    """Works through `ids` a piece at a time. While they are small they index the table, and from then on are hashed."""

    def __init__(self, ids: Array) -> None:
        self._ids, self._done, self._hashed = ids, 0, False
        self._known = _Known(np.zeros(0, np.int32), np.zeros(1, np.uint64), np.zeros(0, np.int64))
        self.count = 0
        """Of the distinct ids so far."""

    @property
    def distinct(self) -> Array:
        return self._known.key[1 : self.count + 1].view(np.int64 if self._ids.itemsize < 8 else self._ids.dtype)

    @property
    def first(self) -> Array:
        return self._known.first[: self.count]

    def take(self, numbers: Array) -> Array:
        """Fills `numbers` with those of the next ids."""
        ids = self._ids[self._done : self._done + len(numbers)]
        keys = read_only((ids if ids.itemsize == 8 else ids.astype(np.int64)).view(np.uint64))
        table, room = self._known.table, self.count + len(keys)
        key, first = grown(self._known.key, room + 1), grown(self._known.first, room)
        if not self._hashed and (top := int(keys.max())) < len(self._ids):
            self._known = _Known(grown(table, top + 1), key, first)
            self.count = _number_small(keys, numbers, self._known, self._done, self.count)
        else:
            if not self._hashed or min(2 * room, _MOST_PLACES) > len(table):
                places = max(3 * room, min(3 * len(self._ids), _FIRST_PLACES))
                table, self._hashed = np.zeros(1 << (min(places, _MOST_PLACES) - 1).bit_length(), np.int32), True
                _enter(_Known(table, key, first), self.count)
            self._known = _Known(table, key, first)
            self.count = _number(keys, numbers, self._known, self._done, self.count, np.empty((2, _BATCH), np.uint32))
        self._done += len(keys)
        return numbers


@inline
def _number_at(known: _Known, at: int, key: int, position: int, count: int) -> tuple[int, int]:
    """The number at the key's place in the table, which is given one if it has none; and the new count."""
    if not known.table[at]:
        known.first[count], known.key[count + 1] = position, key
        known.table[at] = count = count + 1
    return known.table[at] - 1, count


@kernel
def _number_small(keys: Array, numbers: Array, known: _Known, done: int, count: int) -> int:
    for i in range(len(keys)):
        if i + _AHEAD < len(keys):
            prefetch(known.table, keys[i + _AHEAD])
        numbers[i], count = _number_at(known, natural(keys[i]), keys[i], done + i, count)
    return count


@inline
def _place(known: _Known, key: int, at: int) -> int:
    while known.table[at] and known.key[natural(known.table[at])] != key:
        at = (at + 1) & (len(known.table) - 1)
    return at


@kernel
def _enter(known: _Known, count: int) -> None:
    for number in range(1, count + 1):
        prefetch(known.table, bucket(known.key[min(number + _AHEAD, count)], len(known.table)))
        at = bucket(known.key[number], len(known.table))
        while known.table[at]:
            at = (at + 1) & (len(known.table) - 1)
        known.table[at] = number


@kernel
def _number(all_keys: Array, all_numbers: Array, known: _Known, done: int, count: int, scratch: Array) -> int:
    """Most ids are found at their first place. Loops without a branch settle those, and list the others."""
    place, unsettled = scratch[0], scratch[1]
    for start in range(0, len(all_keys), _BATCH):
        keys, numbers, left = all_keys[start : start + _BATCH], all_numbers[start : start + _BATCH], 0
        for k in range(len(keys)):
            prefetch(keys, k + _BATCH)
            place[k] = bucket(keys[k], len(known.table))
            prefetch(known.table, place[k])
        for k in range(len(keys)):
            numbers[k] = known.table[place[k]] - 1
            prefetch(known.key, numbers[k] + 1)
        for k in range(len(keys)):
            unsettled[natural(left)] = k
            left += (known.key[natural(numbers[k] + 1)] != keys[k]) | (numbers[k] < 0)
        for k in unsettled[:left]:
            at = _place(known, keys[k], natural(place[k]))
            numbers[k], count = _number_at(known, at, keys[k], done + start + k, count)
    return count
