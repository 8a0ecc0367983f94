"""The index from (cache, item) to a row, and the allocation of rows. Row 0 is never used, and means no row.

With a single cache, `buckets` is indexed directly by item. In a network it is a chained hash table whose buckets are
two integers each: the first row of the chain, and a 32-bit filter. The filter has a bit set for each item that has
joined the chain since it was last empty, so most misses need not read a row.
"""

from cachebench.engine.state import FREE, GHOST, RESIDENT, State, networked
from cachebench.hashing import bucket
from cachebench.jit import as_index, inline, kernel, prefetch
from cachebench.updaters import NO_ROW, Array

_MAX_SPARE_BUCKETS = 1 << 22


def buckets_for(rows: int) -> int:
    """The length of `State.buckets` for a network with this many rows in use."""
    return 2 << (rows + min(3 * rows, _MAX_SPARE_BUCKETS)).bit_length()


@inline
def bucket_of(s: State, cache: int, item: int) -> int:
    """The index of the pair's bucket. An item's buckets for consecutive caches are adjacent, for memory locality."""
    if networked(s):
        return as_index(2 * (bucket(item, 1 << 32) + cache) & (len(s.buckets) - 1))
    return as_index(item)


@inline
def _filter_bit(item: int) -> int:
    return 1 << (item & 31)


@inline
def first_row(s: State, cache: int, item: int) -> int:
    """The first row of the pair's hash chain, or NO_ROW if the filter shows that the item is not in the chain."""
    at = bucket_of(s, cache, item)
    row = as_index(s.buckets[at])
    return as_index(row * (s.buckets[at + 1] & _filter_bit(item) != 0)) if networked(s) else row


@inline
def find(s: State, cache: int, item: int) -> int:
    """The pair's row, whether resident or a ghost, or NO_ROW."""
    row = first_row(s, cache, item)
    if networked(s):
        while row and (s.rows[row].item != item or s.rows[row].cache != cache):
            row = as_index(s.rows[row].chain)
    return row


@inline
def find_resident(s: State, cache: int, item: int) -> int:
    row = find(s, cache, item)
    return row if s.rows[row].state == RESIDENT else NO_ROW


@inline
def _link(s: State, row: int) -> None:
    at = bucket_of(s, s.rows[row].cache, s.rows[row].item)
    s.rows[row].chain, s.buckets[at] = s.buckets[at], row
    if networked(s):
        s.buckets[at + 1] |= _filter_bit(s.rows[row].item)


@inline
def allocate(s: State, cache: int, item: int) -> int:
    """Gives the pair a new row, as a ghost. `allocation.py` has already made sure that there is room."""
    run = s.run[0]
    row = as_index(run.free_row)
    if row:
        run.free_row = s.rows[row].chain
    else:
        run.rows_used += 1
        row = s.frame[0].last_row = as_index(run.rows_used)
    run.rows_live += 1
    s.rows[row].cache, s.rows[row].item, s.rows[row].state = cache, item, GHOST
    _link(s, row)
    return row


@inline
def release(s: State, row: int) -> None:
    """Takes a row out of its hash chain, and puts it on the free list."""
    run, entry = s.run[0], s.rows[row]
    at = bucket_of(s, entry.cache, entry.item)
    if not networked(s) or s.buckets[at] == row:
        s.buckets[at] = entry.chain
        if networked(s):
            s.buckets[at + 1] *= entry.chain != NO_ROW
    else:
        before = as_index(s.buckets[at])
        while s.rows[before].chain != row:
            before = as_index(s.rows[before].chain)
        s.rows[before].chain = entry.chain
    entry.state, entry.chain, run.free_row = FREE, run.free_row, row
    run.rows_live -= 1


@kernel
def rehash(s: State) -> None:
    """Links every row in use into `s.buckets`, which must be empty."""
    for row in range(1, s.run[0].rows_used + 1):
        soon = s.rows[min(row + 32, len(s.rows) - 1)]
        prefetch(s.buckets, bucket_of(s, soon.cache, soon.item))
        if s.rows[row].state != FREE:
            _link(s, row)


@kernel
def mark_held(s: State, cache: Array, item: Array, held: Array) -> None:
    for i in range(len(item)):
        held[i] = find_resident(s, cache[i], item[i]) != NO_ROW
