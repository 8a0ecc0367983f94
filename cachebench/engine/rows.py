"""The map from (cache, item) to a row. It is direct for one cache and hashed otherwise."""

import numpy as np

from cachebench.dice import bucket
from cachebench.engine.state import FREE, GHOST, RESIDENT, State, networked
from cachebench.jit import inline, kernel, natural
from cachebench.updaters import NO_ROW, Array


@inline
def hashed(cache: int, item: int, buckets: int) -> int:
    return bucket((np.int64(cache) << 32) + item, buckets)  # type: ignore[no-any-return]


@inline
def bucket_of(s: State, cache: int, item: int) -> int:
    return hashed(cache, item, len(s.buckets)) if networked(s) else natural(item)


@inline
def find(s: State, cache: int, item: int) -> int:
    row = natural(s.buckets[bucket_of(s, cache, item)])
    if networked(s):
        while row and (s.rows[row].item != item or s.rows[row].cache != cache):
            row = natural(s.rows[row].chain)
    return row


@inline
def find_resident(s: State, cache: int, item: int) -> int:
    row = find(s, cache, item)
    return row if s.rows[row].state == RESIDENT else NO_ROW


@inline
def find_ready(s: State, cache: int, item: int, now_s: float) -> int:
    row = find_resident(s, cache, item)
    return NO_ROW if s.rows[row].ready_s > now_s else row


@inline
def _link(s: State, row: int) -> None:
    at = bucket_of(s, s.rows[row].cache, s.rows[row].item)
    s.rows[row].chain, s.buckets[at] = s.buckets[at], row


@inline
def allocate(s: State, cache: int, item: int) -> int:
    """A new ghost row. Python has made sure that there is room."""
    run = s.run[0]
    row = natural(run.free_row)
    if row:
        run.free_row = s.rows[row].chain
    else:
        run.rows_used += 1
        row = s.port[0].last_row = natural(run.rows_used)
    run.rows_live += 1
    s.rows[row].cache, s.rows[row].item, s.rows[row].state = cache, item, GHOST
    _link(s, row)
    return row


@inline
def release(s: State, row: int) -> None:
    run, entry = s.run[0], s.rows[row]
    at = bucket_of(s, entry.cache, entry.item)
    if not networked(s) or s.buckets[at] == row:
        s.buckets[at] = entry.chain
    else:
        before = s.buckets[at]
        while s.rows[before].chain != row:
            before = s.rows[before].chain
        s.rows[before].chain = entry.chain
    entry.state, entry.chain, run.free_row = FREE, run.free_row, row
    run.rows_live -= 1


@kernel
def rehash(s: State) -> None:
    """Fills new, empty buckets."""
    for row in range(1, s.run[0].rows_used + 1):
        if s.rows[row].state != FREE:
            _link(s, row)


@kernel
def mark_held(s: State, cache: Array, item: Array, held: Array) -> None:
    for i in range(len(item)):
        held[i] = find_resident(s, cache[i], item[i]) != NO_ROW
