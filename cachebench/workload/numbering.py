"""Numbers ids 0, 1, 2, ... in the order of their first appearance."""

import numpy as np

from cachebench.arrays import Array, grown, read_only, record
from cachebench.dice import bucket
from cachebench.jit import inline, kernel, natural, prefetch

# `number` is stored plus one, so that fresh zeroed memory is an empty table.
_ENTRY = record(id=np.uint64, number=np.int32)
_AHEAD = 48


def number_ids(ids: Array) -> tuple[Array, Array, Array]:
    """Each id's number as int32; and for each number, its id and the position of its first appearance."""
    numbers = np.empty(len(ids), np.int32)
    # The sample spares a pass over ids that are plainly scattered.
    if len(ids) and ids[:100].max() < len(ids) and (top := int(ids.max())) < len(ids) and _are_natural(ids):
        numbers[:], first = ids, np.empty(top + 1, np.int64)
        first = first[: _renumber(numbers, np.zeros(top + 1, np.int32), first)]
        return numbers, ids[first].astype(np.int64 if ids.itemsize < 8 else ids.dtype), first
    keys = read_only((ids if ids.itemsize == 8 else ids.astype(np.int64)).view(np.uint64))
    distinct, first = np.empty(0, np.uint64), np.empty(0, np.int64)
    done = count = 0
    while done < len(ids):
        room = 1 << 11 if not count else count * (8 if count < 1 << 20 else 2)
        distinct, first = grown(distinct, room), grown(first, room)
        done, count = _number(keys, numbers, np.zeros(2 * room, _ENTRY), distinct, first, done, count)
    return numbers, distinct[:count].view(np.int64 if ids.itemsize < 8 else ids.dtype), first[:count]


def _are_natural(ids: Array) -> bool:
    return ids.dtype.kind == "u" or bool(ids.min() >= 0)


@kernel
def _renumber(ids: Array, table: Array, first: Array) -> int:
    """In place, where an id can index the table."""
    count = 0
    for i in range(len(ids)):
        if i + _AHEAD < len(ids):
            prefetch(table, ids[i + _AHEAD])
        key = natural(ids[i])
        if not table[key]:
            first[count] = i
            table[key] = count = count + 1
        ids[i] = table[key] - 1
    return count


@inline
def _place(table: Array, key: int) -> int:
    at: int = bucket(key, len(table))
    while table[at].number and table[at].id != key:
        at = (at + 1) & (len(table) - 1)
    return at


@kernel
def _number(
    keys: Array, numbers: Array, table: Array, distinct: Array, first: Array, start: int, count: int
) -> tuple[int, int]:
    """Enters the ids seen so far in an empty table, and goes on until it is half full."""
    for number in range(count):
        entry = table[_place(table, distinct[number])]
        entry.id, entry.number = distinct[number], number + 1
    for i in range(natural(start), len(keys)):
        if i + _AHEAD < len(keys):
            prefetch(table, bucket(keys[i + _AHEAD], len(table)))
        entry = table[_place(table, keys[i])]
        if not entry.number:
            if count == len(first):
                return i, count
            distinct[count], first[count] = keys[i], i
            count += 1
            entry.id, entry.number = keys[i], count
        numbers[i] = entry.number - 1
    return len(keys), count
