"""Forecasts who will request next, and from that, the TGN's answer and the signals, what each cache will be asked."""

import numpy as np

from cachebench.arrays import Array, grown, pair_keys
from cachebench.jit import allocating_kernel
from cachebench.sorting import positions
from cachebench.stages import Forecast, Observation, Setup
from cachebench.toolkit.presence import audiences
from cachebench.toolkit.room import enough_candidates
from cachebench_tgn_ddpg.head import covisitation, tallies
from cachebench_tgn_ddpg.head.hazard import Hazard
from cachebench_tgn_ddpg.settings import TgnSettings
from cachebench_tgn_ddpg.tgn.arrivals import Arrivals
from cachebench_tgn_ddpg.tgn.stream import Stream

# Besides the popular and the cached, an edge node and a vehicle get this many items that their users' trails suggest.
_SUGGESTED = 200, 12
# Each user gets full effort in a plan of this many requests that is all theirs.
_FULL_EFFORT_REQUESTS = 64
_LATER = 3
_POOL_BLEND = np.array([0, 0, 1, 2, 2], np.float32)
_NEAR, _DISTANT = np.array([[0.55, 0.45, 0, 0, 0], [0, 0, 0.25, 0.35, 0.4]], np.float32)
_STEP, _RISE_MEMORY = 0.05, 2000


class Head:
    def __init__(self, settings: TgnSettings, setup: Setup, stream: Stream, arrivals: Arrivals) -> None:
        self._settings, self._setup, self._stream, self._arrivals = settings, setup, stream, arrivals
        self._trails = covisitation.Trails(settings.followers)
        self._tallies = tallies.Tallies(stream.audience.most, arrivals.semantics.shape[1])
        rate, width = settings.head_learning_rate, settings.head_width
        self._users = Hazard("users", setup, tallies.USER_INPUTS, width // 2, rate, 128)
        self._rows = Hazard("rows", setup, tallies.ROW_INPUTS, width, rate, 48)
        self._hidden = tallies.hidden_inputs(settings)
        # The more freely a copy can be fetched again, the less its distant future matters.
        freedom = (1 - setup.energy_weight) * setup.prefetch_budget / (1 + setup.prefetch_budget)
        self._steadiness = settings.steadiness * (1 - freedom)
        self._limits = np.array([setup.edges, *_SUGGESTED, setup.caches])
        self._pool, self._worth, self._known = np.zeros(0, np.int64), np.zeros(0), 0
        self._plans, self._per_plan, self._slots_a_plan = 0, 0.0, 0.0
        self._rises = np.zeros((2, 2))
        self._last: tuple[Array, Array] = np.zeros(0, np.int64), np.zeros(0, np.float32)

    def weights(self) -> dict[str, Array]:
        return self._users.weights() | self._rows.weights()

    def forecast(self, seen: Observation, new: Array, cell: Array) -> Forecast:
        """`new` are the arrivals since the last call, and `cell` is where each terminal will be."""
        setup, requests, contents = self._setup, seen.requests, seen.contents
        cache, order = audiences(requests.cell, requests.vehicle)
        asked = pair_keys(cache, requests.item[order])
        self._follow(seen, new, asked, order)

        slot, audience = seen.time_s / setup.slot_s, self._tallies.audience.copy()
        activity = self._users.rates(audience, self._tallies.of_users(slot, self._per_plan))
        terminal = seen.users.terminal[audience]
        effort = max(self._per_plan / _FULL_EFFORT_REQUESTS, 1)
        listeners, weights, at = _listeners(audience, cell[terminal], seen.terminals.cache[terminal], activity, effort)

        demand = self._stream.demand
        assert demand
        group = np.searchsorted(demand.group, self._stream.group_of(audience, cell[terminal]))[at]
        shared, wanted = [self._pool, np.arange(self._known, len(seen.items)), requests.item, contents.item], asked[:0]
        self._known = len(seen.items)
        if setup.caches > setup.edges:
            riding, at_edge = listeners >> 32 >= setup.edges, contents.cache < setup.edges
            liked = demand.favourites(listeners[riding] >> 32, group[riding])
            wanted = np.sort(np.concatenate([pair_keys(contents.cache, contents.item)[~at_edge], liked, asked]))
            shared[-1] = contents.item[at_edge]
        now = seen.time_s, setup.slot_s
        cache, item, signals = self._trails.signals(
            listeners, weights, wanted, np.concatenate(shared), self._limits, now
        )
        from_tgn = _from_tgn(demand.choice, demand.overall, demand.column(item), cache, listeners, weights, group)
        described = cache, item, signals, from_tgn, listeners, weights, self._arrivals.semantics
        inputs = self._tallies.of_rows(*described, slot=slot, per_plan=self._per_plan, edges=setup.edges)
        inputs[:, self._hidden] = 0
        keys = pair_keys(cache, item)
        rates = self._rows.rates(keys, inputs) / np.float32(self._slots_a_plan)

        # Where a plan covers many requests, a few plans are already a long way ahead, and one request means less.
        dense = tallies.density(self._per_plan)
        steady = self._steadiness * (1 - 0.3 * dense)
        blended = rates @ ((1 - steady) * _NEAR + steady * _DISTANT)
        self._choose_pool(seen, cache, item, rates)
        missed = requests.served[order] > (asked >> 32 < setup.edges)
        after_request = (1 - 0.65 * dense) * self._after_request(asked[missed], keys, blended)
        return Forecast(cache, item, blended, after_request, chance=-np.expm1(-rates[:, 0]))

    def _follow(self, seen: Observation, new: Array, asked: Array, order: Array) -> None:
        user, item, time_s = new["user"].copy(), new["item"].copy(), seen.requests.time_s
        if self._settings.train:
            when = (np.arange(len(new)) + 0.5) / len(new)
            self._users.observe(user, when)
            self._rows.observe(asked, when[order])
        self._plans += 1
        step = max(1 / self._plans, _STEP)
        slots = seen.requests.busy_slots(self._setup.slot_s) if self._per_plan and time_s[-1] > time_s[0] else 1
        self._per_plan += step * (len(new) - self._per_plan)
        self._slots_a_plan += step * (slots - self._slots_a_plan)
        self._trails.add(user, item, time_s, len(seen.users), len(seen.items))
        usage = new["event"]["usage"].copy()
        self._tallies.add(user, item, time_s / self._setup.slot_s, usage, self._arrivals.semantics)

    def _choose_pool(self, seen: Observation, cache: Array, item: Array, rates: Array) -> None:
        """The items with the most demand in the long run, which every edge node will be asked about next."""
        self._worth = grown(self._worth, len(seen.items))
        count = enough_candidates(seen, self._settings.candidates // 2)
        item, worth = _summed(self._worth, item[: np.searchsorted(cache, self._setup.edges)], rates @ _POOL_BLEND)
        self._pool = item[np.argpartition(-worth, count)[:count]] if len(item) > count else item

    def _after_request(self, missed: Array, keys: Array, forecast: Array) -> Array:
        """For each cache, the running mean of what a miss has added to an item's forecast in caches of its kind."""
        edges, missed = self._setup.edges, np.sort(missed)
        count = np.bincount(missed >> 32 >= edges, minlength=2)
        rise = _of_missed(missed, keys, forecast, edges) - _of_missed(missed, *self._last, edges)
        self._rises, self._last = self._rises * (1 - 1 / _RISE_MEMORY) ** count + (rise, count), (keys, forecast)
        return np.repeat(np.maximum(self._rises[0], 0) / (self._rises[1] + 1), [edges, self._setup.caches - edges])


def _listeners(user: Array, cell: Array, vehicle: Array, activity: Array, effort: float) -> tuple[Array, Array, Array]:
    """What `Trails.signals` takes, and each one's position among the users."""
    cache, at = audiences(cell, vehicle)
    order = np.argsort(cache, kind="stable")
    weights = activity[:, [0, _LATER, 0]].astype(np.float64)
    weights[:, 2] = np.minimum(weights[:, 2] * (effort / weights[:, 2].sum()), 1)
    return pair_keys(cache, user[at])[order], weights[at[order]], at[order]


@allocating_kernel
def _from_tgn(
    choice: Array, overall: Array, column: Array, cache: Array, listeners: Array, weights: Array, group: Array
) -> Array:
    """For each row, the item's share of all requests, and of those by the groups of the cache's audience."""
    shares, of_group = np.zeros((len(cache), 2), np.float32), np.zeros(len(choice))
    first = listener = 0
    while first < len(cache):
        stop, total = first, 0.0
        while stop < len(cache) and cache[stop] == cache[first]:
            shares[stop, 0] = overall[column[stop]]
            stop += 1
        while listener < len(listeners) and listeners[listener] >> 32 <= cache[first]:
            if listeners[listener] >> 32 == cache[first]:
                of_group[group[listener]] += weights[listener, 0]
                total += weights[listener, 0]
            listener += 1
        for one in range(len(of_group)):
            for row in range(first, stop if of_group[one] else first):
                shares[row, 1] += of_group[one] / total * choice[one, column[row]]
            of_group[one] = 0
        first = stop
    return shares


@allocating_kernel
def _summed(scratch: Array, item: Array, values: Array) -> tuple[Array, Array]:
    """The distinct items, and the sum of each one's positive values. `scratch` is zeros, and is left so."""
    distinct, total, found = np.empty(len(item), np.int64), np.empty(len(item)), 0
    for row in range(len(item)):
        distinct[found] = item[row]
        found += scratch[item[row]] == 0
        scratch[item[row]] += values[row]
    for k in range(found):
        total[k], scratch[distinct[k]] = scratch[distinct[k]], 0
    return distinct[:found], total[:found]


def _of_missed(missed: Array, keys: Array, values: Array, edges: int) -> Array:
    """The sums, for edge nodes and for vehicles, of the values whose keys are among the sorted `missed`."""
    row = np.flatnonzero(positions(missed, keys) >= 0)
    return np.bincount(keys[row] >> 32 >= edges, values[row], 2)
