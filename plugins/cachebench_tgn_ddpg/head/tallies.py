"""Running facts about each user and each item, and the rows of inputs that they give.

The kernels write positive numbers, and the inputs are their logarithms, which numpy takes far faster than a loop does.
"""

import numpy as np

from cachebench.arrays import Array, Record, grown, record
from cachebench.jit import allocating_kernel, inline, kernel
from cachebench_tgn_ddpg.head import covisitation
from cachebench_tgn_ddpg.head.covisitation import SIGNALS
from cachebench_tgn_ddpg.settings import TgnSettings

_RATES = np.log(2) / np.array([8.0, 64, 512, 4096, 32768, 262144])
_COUNTS = len(_RATES)
# The first guess is a steady one. The network would have to undo a jumpy one exactly, wherever the jumps mean nothing.
_STEADY = np.array([0, 0, 0.05, 0.35, 0.4, 0.2])
# `counts` are decayed to request number `clock`. `slot` is the time in slots, and gaps are logarithms of it. `other`
# is the last item or user, and `changes` the running share of requests in which it changed.
_COMMON = {
    "counts": (np.float64, _COUNTS),
    "clock": np.int64,
    "other": np.int64,
    "slot": np.float64,
    "gap": np.float32,
    "usual_gap": np.float32,
    "changes": np.float32,
    "total": np.float32,
}
# `fame` and `age` are mean logarithms over a user's last items. `session` counts requests since a long pause.
# `pause` is the slots for which the user had been idle before this one.
_USER = record(**_COMMON, seated=np.bool_, session=np.float32, pause=np.float32, fame=np.float32, age=np.float32)
# `onward` counts the requests whose user went on in the next slot, and `runs` those by another user than the last.
# `cold` counts those in a slot after a short and after a long pause, which nothing announced.
_ITEM = record(
    **_COMMON, known=np.int64, usage=(np.float32, 3), onward=np.float32, runs=np.float32, cold=(np.float32, 2)
)
_SHARED = _COUNTS + 5
USER_INPUTS = _SHARED + 7
_OF_ITEM, _OF_AUDIENCE = _SHARED + 8, 7
SIGNAL_INPUTS = _OF_ITEM + _OF_AUDIENCE
TASTE_INPUTS = SIGNAL_INPUTS + SIGNALS
TGN_INPUTS = TASTE_INPUTS + 4
ROW_INPUTS = TGN_INPUTS + 3
_TASTE_STEPS = np.array([0.15, 0.004])
_PAUSE_SLOTS = 30


@inline
def density(per_plan: float) -> float:
    """From 0, where a plan follows a few requests, to 1, where it follows many hundreds."""
    return per_plan / (per_plan + 100)


def hidden_inputs(settings: TgnSettings) -> Array:
    """The columns of a row's inputs that are switched off."""
    parts = [
        (settings.repeats, SIGNAL_INPUTS + np.arange(covisitation.LATEST, covisitation.NEXT)),
        (settings.taste, np.arange(TASTE_INPUTS, TGN_INPUTS)),
    ]
    return np.array([column for shown, columns in parts if not shown for column in columns], np.int64)


class Tallies:
    def __init__(self, seats: int, features: int) -> None:
        self._users, self._items = np.zeros(0, _USER), np.zeros(0, _ITEM)
        self._taste = np.zeros((0, len(_TASTE_STEPS), features), np.float32)
        self._seats, self._seated, self._known = np.zeros(seats, np.int64), 0, 0
        self.clock, self._totals = 0, np.ones(_COUNTS)

    @property
    def audience(self) -> Array:
        """The most recent requesters."""
        return self._seats[: self._seated]

    def add(self, user: Array, item: Array, slot: Array, usage: Array, semantics: Array) -> None:
        """`slot` is the time in slots, and `semantics` has a row for each known item."""
        users = int(user.max()) + 1
        self._users, self._taste = grown(self._users, users), grown(self._taste, users)
        if len(semantics) > self._known:
            self._items = grown(self._items, len(semantics))
            self._items["known"][self._known : len(semantics)], self._known = self.clock, len(semantics)
        tables = self._users, self._items, self._taste, self._seats, self._seated, self.clock
        self._seated = _add(*tables, user, item, slot, usage, semantics)
        self.clock += len(user)
        self._totals = np.expm1(-_RATES * self.clock) / np.expm1(-_RATES)

    def of_users(self, slot: float, per_plan: float) -> Array:
        """Inputs for the audience. The last is a guess at each one's requests in a plan."""
        return _logarithms(_of_users(self._users, self._items, self.audience, self.clock, self._totals, slot, per_plan))

    def of_rows(self, *described: Array, slot: float, per_plan: float, edges: int) -> Array:
        """Inputs for (cache, item) rows, from the arrays that `_of_rows` takes. The last is a guess at the rate."""
        tables = self._users, self._items, self._taste, self.clock, self._totals
        return _logarithms(_of_rows(*tables, slot, per_plan, edges, *described))


def _logarithms(values: Array) -> Array:
    np.log(values, out=values)
    return values


@inline
def _count(entry: Record, other: int, slot: float, clock: int) -> None:
    step = max(1 / (entry.total + 1), 0.1)
    if entry.total:
        entry.gap = np.log1p(slot - entry.slot)
        entry.usual_gap += max(1 / entry.total, 0.1) * (entry.gap - entry.usual_gap)
    entry.changes += step * ((other != entry.other or not entry.total) - entry.changes)
    for k in range(_COUNTS):
        entry.counts[k] = entry.counts[k] * np.exp(_RATES[k] * (entry.clock - clock)) + 1
    entry.clock, entry.other, entry.slot, entry.total = clock, other, slot, entry.total + 1


@kernel
def _add(
    users: Array,
    items: Array,
    taste: Array,
    seats: Array,
    seated: int,
    clock: int,
    user: Array,
    item: Array,
    slot: Array,
    usage: Array,
    semantics: Array,
) -> int:
    """Returns how many seats are taken."""
    for k in range(len(user)):
        who, what, clock = users[user[k]], items[item[k]], clock + 1
        if who.total:
            items[who.other].onward += np.floor(slot[k]) - np.floor(who.slot) <= 1
        who.session = who.session * (slot[k] - who.slot < _PAUSE_SLOTS) + 1
        who.pause = (np.floor(slot[k]) - np.floor(who.slot) or who.pause) if who.total else np.inf
        what.cold[0] += who.pause > 2
        what.cold[1] += who.pause > _PAUSE_SLOTS
        what.runs += not what.total or what.other != user[k]
        _count(who, item[k], slot[k], clock)
        _count(what, user[k], slot[k], clock)
        for column in range(usage.shape[1]):
            what.usage[column] += (usage[k, column] - what.usage[column]) / min(what.total + 2, 50)
        step = max(1 / who.total, _TASTE_STEPS[0])
        who.fame += step * (np.log(what.counts[-2]) - who.fame)
        who.age += step * (np.log1p((clock - what.known) / 64) - who.age)
        for memory in range(len(_TASTE_STEPS)):
            step, liked = max(1 / who.total, _TASTE_STEPS[memory]), taste[user[k], memory]
            for column in range(len(liked)):
                liked[column] += step * (semantics[item[k], column] - liked[column])
        if not who.seated:
            seat = seated
            if seated == len(seats):
                seat = 0
                for other in range(seated):
                    seat = other if users[seats[other]].clock < users[seats[seat]].clock else seat
                users[seats[seat]].seated = False
            seats[seat], who.seated, seated = user[k], True, min(seated + 1, len(seats))
    return seated


@inline
def _describe(entry: Record, clock: int, slot: float, totals: Array, out: Array) -> float:
    """Fills the inputs that users and items share. Returns its usual share of all requests."""
    mean, idle = 0.0, clock - entry.clock
    for k in range(_COUNTS):
        count = entry.counts[k] * np.exp(np.float32(-_RATES[k] * idle)) if _RATES[k] * idle < 12 else 0.0
        out[k] = 0.1 + count if k < 3 else 0.1 + 1000 * count / totals[k]
        mean += _STEADY[k] * count / totals[k]
    out[_COUNTS] = (1 + idle) / 100
    out[_COUNTS + 1] = (0.1 + min(slot - entry.slot, 1e5)) / 30 if entry.total else 1e4
    out[_COUNTS + 2], out[_COUNTS + 3] = np.exp(entry.gap / 2 - 1), np.exp(entry.usual_gap / 2 - 1)
    out[_COUNTS + 4] = (0.1 + entry.changes) ** 2
    return mean


@allocating_kernel
def _of_users(
    users: Array, items: Array, audience: Array, clock: int, totals: Array, slot: float, per_plan: float
) -> Array:
    inputs = np.empty((len(audience), USER_INPUTS), np.float32)
    for row, user in enumerate(audience):
        who, out = users[user], inputs[row]
        share, last = _describe(who, clock, slot, totals, out), items[who.other]
        out[_SHARED], out[_SHARED + 1], out[_SHARED + 2] = who.session, who.total / 10, np.exp(who.fame - 2)
        out[_SHARED + 3] = ((last.onward + 0.5) / last.total) ** 3
        out[_SHARED + 4] = (0.05 + last.changes) * 2
        out[_SHARED + 5], out[-1] = per_plan, per_plan * share + 1e-9
    return inputs


@allocating_kernel
def _of_rows(
    users: Array,
    items: Array,
    taste: Array,
    clock: int,
    totals: Array,
    slot: float,
    per_plan: float,
    edges: int,
    cache: Array,
    item: Array,
    signals: Array,
    from_tgn: Array,
    listeners: Array,
    weights: Array,
    semantics: Array,
) -> Array:
    """The rows ascend by cache. `from_tgn` is (rows, 2): shares of the cache's requests. See `Trails.signals`."""
    inputs = np.empty((len(item), ROW_INPUTS), np.float32)
    liked, audience = np.zeros(taste.shape[1:], np.float32), np.ones(_OF_AUDIENCE, np.float32)
    # Where plans are large, the TGN has stepped since the last one, and its answer is the better guess.
    fresh = 0.8 * density(per_plan)
    listener, soon, later, fame, age = 0, 1.0, 1.0, 1.0, 1.0
    for row in range(len(item)):
        if row == 0 or cache[row] != cache[row - 1]:
            least = 1e-3 * per_plan / (edges if cache[row] < edges else 1000)
            soon, later, top, fame, age, session, total, liked[:] = least, least, least, 0.0, 0.0, 0.0, 0.0, 0
            while listener < len(listeners) and listeners[listener] >> 32 <= cache[row]:
                if listeners[listener] >> 32 == cache[row]:
                    user, weight = listeners[listener] & 0xFFFFFFFF, weights[listener, 0]
                    who = users[user]
                    soon, later, top = soon + weight, later + weights[listener, 1], max(top, weight)
                    fame, age = fame + weight * who.fame, age + weight * who.age
                    session, total = session + weight * who.session, total + weight * who.total
                    for memory in range(len(liked)):
                        for column in range(semantics.shape[1]):
                            liked[memory, column] += weight * taste[user, memory, column]
                listener += 1
            fame, age = np.exp(fame / soon), np.exp(age / soon)
            audience[0], audience[1], audience[2] = soon, later, (top / soon) ** 2
            audience[3], audience[4] = (1 + session / soon) / 20, (1 + total / soon) / 100
            audience[5], audience[6] = (fame / 8) ** 2, 1 if cache[row] < edges else 30
        what, out = items[item[row]], inputs[row]
        share = _describe(what, clock, slot, totals, out)
        known = 1 + (clock - what.known) / 64
        out[_SHARED], out[_SHARED + 1] = known / 100, (what.runs + 0.3) / 10
        out[_SHARED + 2] = ((what.onward + 0.5) / (what.total + 1)) ** 2 * 2
        for k in range(3):
            out[_SHARED + 3 + k] = np.exp(np.float32(4) * what.usage[k])
        for k in range(2):
            out[_SHARED + 6 + k] = (2 * (what.cold[k] + 0.3) / (what.total + 1)) ** 2
        for k in range(_OF_AUDIENCE):
            out[_OF_ITEM + k] = audience[k]
        for k in range(SIGNALS):
            if k in (covisitation.JUST_NOW, covisitation.LATELY):
                out[SIGNAL_INPUTS + k] = 1 + 100 * signals[row, k]
            elif k in (covisitation.HAD, covisitation.HAD_LATER):
                rest = 1.01 - signals[row, k] / (soon if k == covisitation.HAD else later)
                out[SIGNAL_INPUTS + k] = rest * rest
            else:
                out[SIGNAL_INPUTS + k] = 1 + 5000 * signals[row, k] / (later if k == covisitation.OFTEN_LATER else soon)
        for memory in range(len(liked)):
            likeness = 0.0
            for column in range(semantics.shape[1]):
                likeness += liked[memory, column] * semantics[item[row], column]
            out[TASTE_INPUTS + memory] = np.exp(np.float32(8 * likeness / soon - 2))
        ratio = (what.counts[-2] + 1) / fame
        out[TASTE_INPUTS + 2], out[TASTE_INPUTS + 3] = max(ratio, 1 / ratio) ** 2, max(known / age, age / known) ** 2
        out[TGN_INPUTS], out[TGN_INPUTS + 1] = 0.01 + 1000 * from_tgn[row, 0], 0.01 + 1000 * from_tgn[row, 1]
        expected = 0.5 * (soon + later) + (0.1 * per_plan / edges if cache[row] < edges else 0)
        out[-1] = expected * (share + fresh * (from_tgn[row, 1] - share) + 0.3 / totals[-2] + 1e-5)
    return inputs
