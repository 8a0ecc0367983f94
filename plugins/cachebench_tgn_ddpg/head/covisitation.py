"""The latest requests, chained by user and by item, and what they suggest that each cache's audience will want."""

import numpy as np

from cachebench.arrays import Array, grown, record
from cachebench.jit import allocating_kernel, as_index, inline, kernel, prefetch

_KEPT = 1 << 20
# `before` and `after` number the same user's neighbouring requests, and `earlier` the item's previous one. 0 is none.
_STEP = record(time_s=np.float64, before=np.int64, after=np.int64, earlier=np.int64, item=np.int64)
_AFTER, _BEFORE = range(2)

# The signals. A user adds in proportion to their expected requests: soon, or for the two LATER, in the long run.
LATEST, OFTEN, OFTEN_LATER, JUST_NOW, LATELY, HAD, HAD_LATER, NEXT, SOON, AROUND, AGAIN = range(11)
SIGNALS = AGAIN + 1
# At full effort: how far back a user's requests are read, how many are matched, and with how many others at most.
_DEPTH, _CONTEXT, _MATCHES = 4096, 40, 280
_LEAST_DEPTH, _OWN_DEPTH, _WINDOW, _LEAST_EFFORT = 12, 48, 10, 0.004


class Trails:
    def __init__(self, followers: bool) -> None:
        self._least_effort = _LEAST_EFFORT if followers else np.inf
        self._steps, self._count = np.zeros(1, _STEP), 0
        self._around = np.zeros((1, 2, _WINDOW), np.int32)
        """For each step, its user's next items and previous ones, nearest first, until a -1."""
        self._of_user, self._of_item = np.zeros(0, np.int64), np.zeros(0, np.int64)
        self._sums, self._marks = np.zeros((0, SIGNALS), np.float32), np.zeros((0, 4), np.int64)
        self._visit = np.zeros(1, np.int64)

    def add(self, user: Array, item: Array, time_s: Array, users: int, items: int) -> None:
        self._steps = grown(self._steps, min(self._count + len(user) + 1, _KEPT))
        self._around = grown(self._around, len(self._steps))
        self._of_user, self._of_item = grown(self._of_user, users), grown(self._of_item, items)
        self._sums, self._marks = grown(self._sums, items), grown(self._marks, items)
        _chain(self._steps, self._around, self._of_user, self._of_item, self._count, user, item, time_s)
        self._count += len(user)

    def signals(
        self, listeners: Array, weights: Array, wanted: Array, shared: Array, extra: Array, now: tuple[float, float]
    ) -> tuple[Array, Array, Array]:
        """The cache, the item and the signals of each row.

        `listeners` are (cache, user) keys in ascending order, with the columns of `weights`: expected requests soon and
        later, and the effort to spend, up to 1. `wanted` are ascending (cache, item) keys that need a row, and `shared`
        is items that do in each of the first `extra[0]` caches. Such a cache also gets the `extra[1]` items with the
        strongest signals, and any other `extra[2]`. `now` is the time and the slot's length.
        """
        found: tuple[Array, Array, Array] = _signals(
            self._steps,
            self._around,
            max(self._count - _KEPT, 0),
            self._of_user,
            self._of_item,
            self._sums,
            self._marks,
            self._visit,
            listeners,
            weights,
            wanted,
            shared,
            extra,
            self._least_effort,
            *now,
        )
        return found


@inline
def _ring(number: int) -> int:
    return number & (_KEPT - 1)


@kernel
def _chain(
    steps: Array, around: Array, of_user: Array, of_item: Array, count: int, user: Array, item: Array, time_s: Array
) -> None:
    for k in range(len(user)):
        number = count + k + 1
        step, lost = steps[_ring(number)], max(number - _KEPT, 0)
        near = step.after if lost else 0
        for distance in range(_WINDOW):
            if near:
                around[_ring(near), _BEFORE, distance], near = -1, steps[_ring(near)].after
        step.time_s, step.item, step.after = time_s[k], item[k], 0
        step.before, step.earlier = of_user[user[k]], of_item[item[k]]
        of_user[user[k]] = of_item[item[k]] = number
        near = step.before
        if near > lost:
            steps[_ring(near)].after = number
        for distance in range(_WINDOW):
            around[_ring(number), _AFTER, distance] = around[_ring(number), _BEFORE, distance] = -1
            if near > lost:
                around[_ring(number), _BEFORE, distance] = steps[_ring(near)].item
                around[_ring(near), _AFTER, distance], near = item[k], steps[_ring(near)].before


# Columns of an item's marks: the last visit in which it was given a signal, had by the user, and given a row.
_TOUCHED, _HAD, _LISTED, _RANK = range(4)


@inline
def _touch(sums: Array, marks: Array, touched: Array, visit: int, item: int) -> None:
    """`touched[0]` counts the items that follow it."""
    if marks[item, _TOUCHED] != visit:
        marks[item, _TOUCHED] = visit
        touched[0] += 1
        touched[touched[0]] = item
        for signal in range(SIGNALS):
            sums[item, signal] = 0


@inline
def _own(
    steps: Array,
    lost: int,
    at: int,
    sums: Array,
    marks: Array,
    touched: Array,
    visits: tuple[int, int],
    weight: Array,
    now_s: float,
    slot_s: float,
) -> None:
    """Adds the signals from a user's own requests, of which number `at` is the last."""
    soon, later, latest = weight[0], weight[1], 1.0
    for rank in range(_LEAST_DEPTH + int(_DEPTH * weight[2])):
        if at <= lost:
            break
        step = steps[_ring(at)]
        item, at = as_index(step.item), step.before
        _touch(sums, marks, touched, visits[0], item)
        if marks[item, _HAD] != visits[1]:
            marks[item, _HAD], marks[item, _RANK] = visits[1], rank
            sums[item, HAD] += soon
            sums[item, HAD_LATER] += later
        if rank < _OWN_DEPTH:
            age = (now_s - step.time_s) / slot_s
            sums[item, LATEST] += soon * latest
            sums[item, OFTEN] += soon / (rank + 6)
            sums[item, OFTEN_LATER] += later / (rank + 6)
            sums[item, JUST_NOW] += 1 / (1 + age / 4) ** 2
            sums[item, LATELY] += 1 / (1 + age / 32) ** 2
            latest *= 0.4


@inline
def _following(
    steps: Array,
    around: Array,
    lost: int,
    at: int,
    of_item: Array,
    sums: Array,
    marks: Array,
    touched: Array,
    visits: tuple[int, int],
    weight: Array,
    found: Array,
    likeness: Array,
) -> None:
    """Adds what others requested around the items of a user's last requests. Those with a like past count for more."""
    effort = np.sqrt(weight[2])
    for rank in range(max(int(_CONTEXT * effort**1.5), 1)):
        if at <= lost:
            break
        own = steps[_ring(at)]
        other, matches, total = of_item[own.item], 0, 0.0
        most = max(int(_MATCHES * effort * (0.09 + 0.91 / (1 + rank))), 8)
        while other > lost and matches < most:
            if other != at:
                found[matches], matches = _ring(other), matches + 1
                prefetch(around, 2 * _WINDOW * _ring(other))
            other = steps[_ring(other)].earlier
        for match in range(matches):
            shared, near = 0.0, as_index(found[match])
            for side in range(2):
                for distance in range(_WINDOW):
                    # These loops multiply by their conditions, because no branch on them could be predicted.
                    item = as_index(max(around[near, side, distance], 0))
                    had = (around[near, side, distance] >= 0) & (marks[item, _HAD] == visits[1])
                    shared += had * (1.0 if side else 0.5) / (1 + marks[item, _RANK] / 24)
            same = around[near, _BEFORE, 0] == around[_ring(at), _BEFORE, 0]
            likeness[match] = (1 + shared) ** 2 * (1 + 2 * same) / (1 + match / 128)
            total += likeness[match]
        fading = 0.7**rank, 0.96**rank
        for match in range(matches):
            share, near = weight[0] * likeness[match] / (total + 8), as_index(found[match])
            for side in range(2):
                next_, soon, nearby = share * (rank == 0) * (side == 0), share * fading[0], share * fading[1] / 16
                soon *= 0.05 if side else 0.2
                for distance in range(_WINDOW):
                    if around[near, side, distance] < 0:
                        break
                    item = as_index(around[near, side, distance])
                    _touch(sums, marks, touched, visits[0], item)
                    again = np.float64(marks[item, _HAD] == visits[1])
                    sums[item, AGAIN] += (next_ + soon) * (side == 0) * again
                    sums[item, NEXT] += next_ * (1 - again)
                    sums[item, SOON] += soon * (1 - again)
                    sums[item, AROUND] += nearby * (1 - again)
                    next_, soon = 0.5 * next_, 0.8 * soon
        at = own.before


@inline
def _keep_strongest(sums: Array, touched: Array, strength: Array, most: int) -> int:
    """Moves at most this many of the touched items to the front, and returns how many."""
    count: int = touched[0]
    if count <= most:
        return count
    for k in range(count):
        of = sums[touched[k + 1]]
        strength[k] = of[OFTEN] + of[OFTEN_LATER] + of[LATELY] / 64 + of[NEXT] + of[SOON] + of[AROUND]
    low, high, kept = 1e-12, 1e6, 0
    for _ in range(12):
        middle, above = np.float32(np.sqrt(low * high)), 0
        for k in range(count):
            above += strength[k] > middle
        low, high = (float(middle), high) if above > most else (low, float(middle))
    for k in range(count):
        if strength[k] > high and kept < most:
            kept += 1
            touched[kept] = touched[k + 1]
    return kept


@allocating_kernel
def _signals(
    steps: Array,
    around: Array,
    lost: int,
    of_user: Array,
    of_item: Array,
    sums: Array,
    marks: Array,
    visit: Array,
    listeners: Array,
    weights: Array,
    wanted: Array,
    shared: Array,
    extra: Array,
    least_effort: float,
    now_s: float,
    slot_s: float,
) -> tuple[Array, Array, Array]:
    edges, caches = extra[0], extra[3]
    most = len(wanted) + edges * (len(shared) + extra[1]) + (caches - edges) * extra[2]
    caches_out, items_out = np.empty(most, np.int64), np.empty(most, np.int64)
    signals, touched = np.zeros((most, SIGNALS), np.float32), np.empty(len(sums) + 1, np.int64)
    found, likeness = np.empty(_MATCHES, np.int64), np.empty(_MATCHES)
    strength = np.empty(len(touched), np.float32)
    rows = listener = want = 0
    for cache in range(caches):
        visit[0] += 1
        here, touched[0] = visit[0], 0
        while listener < len(listeners) and listeners[listener] >> 32 == cache:
            visit[0] += 1
            last, weight, visits = of_user[listeners[listener] & 0xFFFFFFFF], weights[listener], (here, visit[0])
            _own(steps, lost, last, sums, marks, touched, visits, weight, now_s, slot_s)
            if weight[2] > least_effort:
                _following(steps, around, lost, last, of_item, sums, marks, touched, visits, weight, found, likeness)
            listener += 1

        first, count = want, extra[1] if cache < edges else extra[2]
        while want < len(wanted) and wanted[want] >> 32 == cache:
            want += 1
        suggested = _keep_strongest(sums, touched, strength, count)
        shown = len(shared) * (cache < edges)
        for k in range(-shown, want - first + suggested):
            asked = k < want - first
            item = shared[k] if k < 0 else wanted[first + k] & 0xFFFFFFFF if asked else touched[k - want + first + 1]
            if marks[item, _LISTED] != here:
                marks[item, _LISTED], caches_out[rows], items_out[rows] = here, cache, item
                for signal in range(SIGNALS * (marks[item, _TOUCHED] == here)):
                    signals[rows, signal] = sums[item, signal]
                rows += 1
    return caches_out[:rows], items_out[:rows], signals[:rows]
