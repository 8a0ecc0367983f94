"""Each user's past requests, stored as a linked list of fixed-size pages."""

from typing import NamedTuple

import numpy as np

from cachebench.arrays import Array, grown
from cachebench.jit import as_index, kernel, prefetch
from cachebench.sorting import order_by

# A user's older requests are forgotten, so that a look-up's cost does not grow with the trace.
_DEPTH = 4096
_PAGE = 16


class Earlier(NamedTuple):
    """The (user, item) pairs that have been requested before."""

    pair: Array
    """Ascending positions in a flattened table of users by items."""
    times: Array
    age: Array
    """The number of requests, by anyone, since the pair's last one."""


class History:
    def __init__(self) -> None:
        self.clock = 0
        """The number of requests so far. They are numbered from 1."""
        self._pages, self._used = np.zeros((0, _PAGE, 2), np.int32), 0
        """(pages, lines, 2): each line has a request's item and number."""
        self._previous, self._latest, self._count, self._column = (np.zeros(0, np.int32) for _ in range(4))

    def reserve(self, users: int, items: int) -> None:
        self._latest, self._count = grown(self._latest, users), grown(self._count, users)
        self._column = grown(self._column, items, -1)

    def add(self, user: Array, item: Array) -> None:
        self._pages, self._previous = (grown(one, self._used + len(item)) for one in (self._pages, self._previous))
        tables = self._pages, self._previous, self._latest, self._count
        self._used = _write(*tables, self._used, user.astype(np.int64), item.astype(np.int64), self.clock + 1)
        self.clock += len(item)

    def earlier(self, users: Array, items: Array) -> Earlier:
        """Finds which of these users have requested which of these items, which must be distinct."""
        latest, count = self._latest[users], self._count[users]
        found = np.empty((3, np.minimum(count, min(_DEPTH, len(items))).sum() + 1), np.int64)
        self._column[items] = np.arange(len(items))
        scratch = np.full(len(items), -1), np.empty((_DEPTH, 2), np.int32)
        pairs = _find(self._pages, self._previous, latest, count, self._column, self.clock, *scratch, found)
        self._column[items] = -1
        return Earlier(*found[:, :pairs].take(order_by(found[0, :pairs]), axis=1))


@kernel
def _write(
    pages: Array, previous: Array, latest: Array, count: Array, used: int, user: Array, item: Array, first: int
) -> int:
    """Appends the requests, numbered from `first`, to their users' pages. Returns how many pages are in use."""
    for k, who in enumerate(user):
        line = count[who] % _PAGE
        if not line:
            previous[used], latest[who], used = latest[who], used, used + 1
        pages[latest[who], line, 0], pages[latest[who], line, 1] = item[k], first + k
        count[who] += 1
    return used


@kernel
def _find(
    pages: Array,
    previous: Array,
    latest: Array,
    count: Array,
    column: Array,
    clock: int,
    entry: Array,
    listed: Array,
    found: Array,
) -> int:
    """Fills `found` with the fields of `Earlier`, and returns the number of pairs.

    `entry` holds each item's latest pair. Results are written unconditionally and kept by advancing a counter, because
    the CPU could not predict a branch.
    """
    pairs = 0
    for row in range(len(latest)):
        page, first, kept = as_index(latest[row]), pairs, 0
        for _ in range(min(count[row], _DEPTH) // _PAGE):
            page = as_index(previous[page])
            prefetch(pages, 2 * _PAGE * page)
            prefetch(pages, 2 * _PAGE * page + _PAGE)
        page = as_index(latest[row])
        for back in range(min(count[row], _DEPTH)):
            line = as_index(count[row] - 1 - back) % _PAGE
            listed[kept, 0], listed[kept, 1] = column[as_index(pages[page, line, 0])], pages[page, line, 1]
            kept = as_index(kept + (listed[kept, 0] >= 0))
            if not line:
                page = as_index(previous[page])
        for k in range(kept):
            at = as_index(listed[k, 0])
            found[0, pairs], found[1, pairs], found[2, pairs] = row * len(entry) + at, 0, clock - listed[k, 1]
            new = entry[at] < first
            entry[at] += new * (pairs - entry[at])
            found[1, as_index(entry[at])] += 1
            pairs = as_index(pairs + new)
    return pairs
