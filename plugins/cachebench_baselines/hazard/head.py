"""The head's forecast, in two steps: each recent user's request rate, and then the rate of each (cache, item) pair.

The first step weights the users in each cache's audience. The second combines their weighted signals with the item's
statistics and an estimate of its popularity.
"""

from typing import NamedTuple, Protocol

import numpy as np

from cachebench.arrays import Array, grown, pair_keys
from cachebench.jit import allocating_kernel
from cachebench.sorting import Ranks, distinct, positions
from cachebench.stages import Forecast, Observation, Served, Setup
from cachebench.toolkit.pacing import requests_to_wait
from cachebench.toolkit.presence import audiences
from cachebench.toolkit.room import enough_candidates
from cachebench_baselines.hazard import covisitation, features
from cachebench_baselines.hazard.arrivals import Arrivals
from cachebench_baselines.hazard.covisitation import EFFORT
from cachebench_baselines.hazard.request_log import RequestLog
from cachebench_baselines.hazard.survival import Survival
from cachebench_baselines.settings import HazardSettings

FAVOURITES = 3
"""A vehicle's forecast covers what it holds, and this many of the items that its riders are likeliest to request."""
_LEAST_AUDIENCE = 256
# A plan waits for one request for so many copies beyond so many. The second pair holds for very large caches.
_PACES = (20, 128), (4, 8192)
_MOST_PAIRS = 1 << 18
# How many items an edge node and a vehicle get a forecast for because of their signals, besides those they get anyway.
_SUGGESTED = 200, 12
# A pair also gets a forecast if an added model expects this many requests a plan for it.
_LEAST_ADDED = 0.02
# The users share a search effort of 1 in proportion to their request rates. In a plan of more than this many requests
# the total grows in proportion, but no user gets more than 1.
_FULL_EFFORT_REQUESTS = 64
# The span of `survival.ENDS` whose rate serves as a user's long-term rate.
_LONG_SPAN = 3
# Weights over the spans: for ranking the popular items, and for the near and the distant part of the forecast.
_POPULAR_BLEND = np.array([0, 0, 1, 2, 2], np.float32)
_NEAR, _DISTANT = np.array([[0.55, 0.45, 0, 0, 0], [0, 0, 0.25, 0.35, 0.4]], np.float32)
# The least step size of the running means over plans, and about how many misses the mean uplift remembers.
_STEP, _UPLIFT_MISSES = 0.05, 2000


class Members(NamedTuple):
    """The users in each cache's audience."""

    keys: Array
    """The (cache, user) keys, in ascending order of cache."""
    weights: Array
    """Each one's expected requests per plan and search effort, as `Covisitation.signals` takes them."""
    cell: Array


class Popularity(Protocol):
    """The estimate that the head refines."""

    def favourites(self, members: Members) -> Array:
        """The (cache, item) keys of each member's likeliest items."""

    def shares(self, cache: Array, item: Array, members: Members) -> Array:
        """Returns (rows, 2): the item's share of all requests, and of the requests by the cache's audience."""


class NextRequests(Protocol):
    """A model of what the users will request next, whose rates the head adds to its own."""

    def forecast(self, seen: Observation, log: RequestLog, cell: Array, plan_s: float) -> tuple[Array, Array]:
        """Returns sorted (cache, item) keys, and each one's requests per plan in the first ADDED_SPANS spans.

        `log` has taken the new requests, `cell` is where each terminal will be, and `plan_s` is the time between plans.
        """

    def weights(self) -> dict[str, Array]: ...


class MoreInputs(Protocol):
    """Further inputs about each item, for the second step."""

    width: int

    def of(self, seen: Observation, new: Array, item: Array) -> Array:
        """Takes in the `new` arrivals, and returns (items, width). It is called once in every plan."""


def audience_size(first: Observation) -> int:
    """How many of the most recent requesters are followed one by one."""
    return max(_LEAST_AUDIENCE, 2 * len(first.terminals.cell))


def requests_between_plans(seen: Observation, settings: HazardSettings) -> int:
    return max(settings.min_requests, *(requests_to_wait(seen, *pace) for pace in _PACES))


class Head:
    def __init__(
        self,
        settings: HazardSettings,
        setup: Setup,
        first: Observation,
        arrivals: Arrivals,
        added: NextRequests | None = None,
        more: MoreInputs | None = None,
    ) -> None:
        self._settings, self._setup, self._arrivals = settings, setup, arrivals
        self._added, self._more, self._log = added, more, RequestLog()
        self._covisitation = covisitation.Covisitation(self._log, settings.followers)
        self._features = features.FeatureTracker(audience_size(first), arrivals.semantics.shape[1])
        rate, width = settings.head_learning_rate, settings.head_width
        self._users = Survival("users", setup, features.USER_INPUTS, width // 2, rate, 128)
        further = added is not None, more.width if more else 0
        self._rows = Survival("rows", setup, features.ROW_INPUTS, width, rate, 48, *further)
        self._disabled = features.disabled_inputs(settings)
        # The cheaper it is to prefetch a copy again, the less its distant demand matters.
        cheapness = (1 - setup.energy_weight) * setup.prefetch_budget / (1 + setup.prefetch_budget)
        self._steadiness = settings.steadiness * (1 - cheapness)
        self._limits = np.column_stack([~setup.is_vehicle, np.take(_SUGGESTED, setup.is_vehicle)])
        self._popular, self._scratch, self._known = np.zeros(0, np.int64), np.zeros(0), 0
        self._plans, self._per_plan, self._slots_per_plan = 0, 0.0, 0.0
        self._uplift = np.zeros((2, 2))
        self._last: tuple[Array, Array] = np.zeros(0, np.int64), np.zeros(0, np.float32)

    def weights(self) -> dict[str, Array]:
        return self._users.weights() | self._rows.weights() | (self._added.weights() if self._added else {})

    def mean_usage(self, item: Array) -> Array:
        """Returns (2, items): each item's recent use time and use count, over the means of all requests."""
        return np.exp(self._features.usage(item)[:, :2].T)

    def forecast(self, seen: Observation, new: Array, cell: Array, popularity: Popularity) -> Forecast:
        """Learns from the `new` arrivals, and forecasts the next slot. `cell` is where each terminal will be."""
        setup, requests = self._setup, seen.requests
        cache, order = audiences(requests.cell, requests.vehicle)
        requested = pair_keys(cache, requests.item[order])
        self._observe(seen, new, requested, order)

        slot, audience = seen.time_s / setup.slot_s, self._features.audience.copy()
        activity = self._users.rates(audience, self._features.of_users(slot, self._per_plan))
        terminal = seen.users.terminal[audience]
        effort = max(self._per_plan / _FULL_EFFORT_REQUESTS, 1)
        members = _audience_members(audience, cell[terminal], seen.terminals.cache[terminal], activity, effort)

        shared, wanted = self._candidates(seen, requested, members, popularity)
        added = self._added and self._added.forecast(seen, self._log, cell, setup.slot_s * self._slots_per_plan)
        if added:
            wanted = np.sort(np.concatenate([wanted, added[0][added[1].max(axis=1) > _LEAST_ADDED]]))
        now = seen.time_s, setup.slot_s
        cache, item, signals = self._covisitation.signals(
            members.keys, members.weights, wanted, shared, self._limits, now
        )
        shares = popularity.shares(cache, item, members)
        arrays = cache, item, signals, shares, members.keys, members.weights, self._arrivals.semantics
        inputs = self._features.of_rows(*arrays, slot=slot, per_plan=self._per_plan, is_vehicle=setup.is_vehicle)
        inputs[:, self._disabled] = 0
        keys = pair_keys(cache, item)
        more = None
        if self._more:
            items = Ranks(item)
            more = self._more.of(seen, new, items.values).take(items.of(item), axis=0)
        rates = self._rows.rates(keys, inputs, _rows_of(keys, *added) if added else None, more)
        rates = rates / np.float32(self._slots_per_plan)

        # When a plan covers many requests, the near spans already reach far ahead, and one request tells less.
        dense = features.plan_density(self._per_plan)
        steady = self._steadiness * (1 - 0.3 * dense)
        blended = rates @ ((1 - steady) * _NEAR + steady * _DISTANT)
        self._choose_popular(seen, cache, item, rates)
        missed_vehicle, missed_edge = requests.served[order] != Served.OWN_VEHICLE, ~requests.local_hit[order]
        missed = np.where(setup.is_vehicle[requested >> 32], missed_vehicle, missed_edge)
        after_request = (1 - 0.65 * dense) * self._after_request(requested[missed], keys, blended)
        return Forecast(cache, item, blended, after_request, chance=-np.expm1(-rates[:, 0]))

    def _candidates(
        self, seen: Observation, requested: Array, members: Members, popularity: Popularity
    ) -> tuple[Array, Array]:
        """Returns the items to forecast at every edge node, and the sorted keys of further (cache, item) pairs.

        The items are the popular, new and just requested ones, and those at any edge node. If that would make too many
        pairs, an edge node gets only the first of them, and what it holds or has just requested. A vehicle gets those
        two kinds, and its riders' favourites.
        """
        setup, contents = self._setup, seen.contents
        held, at_edge = pair_keys(contents.cache, contents.item), ~setup.is_vehicle[contents.cache]
        new, self._known = np.arange(self._known, len(seen.items)), len(seen.items)
        shared = np.concatenate([self._popular, new, seen.requests.item, contents.item[at_edge]])
        wanted = [held[~at_edge], requested]
        if setup.edges > 1 and setup.edges * len(distinct(shared)) > _MOST_PAIRS:
            shared, wanted = shared[: max(len(self._popular), _MOST_PAIRS // 2 // setup.edges)], [held, requested]
        if (in_vehicle := setup.is_vehicle[members.keys >> 32]).any():
            wanted.append(popularity.favourites(Members(*(part[in_vehicle] for part in members))))
        return shared, np.sort(np.concatenate(wanted))

    def _observe(self, seen: Observation, new: Array, requested: Array, order: Array) -> None:
        """Trains both models and updates the statistics. `order` gives the request behind each key in `requested`."""
        user, item, time_s = new["user"].copy(), new["item"].copy(), seen.requests.time_s
        if self._settings.train:
            when = (np.arange(len(new)) + 0.5) / len(new)
            self._users.observe(user, when)
            self._rows.observe(requested, when[order])
        self._plans += 1
        step = max(1 / self._plans, _STEP)
        slots = seen.requests.busy_slots(self._setup.slot_s) if self._per_plan and time_s[-1] > time_s[0] else 1
        self._per_plan += step * (len(new) - self._per_plan)
        self._slots_per_plan += step * (slots - self._slots_per_plan)
        self._log.add(user, item, time_s, len(seen.users), len(seen.items))
        usage = new["event"]["usage"].copy()
        self._features.add(user, item, time_s / self._setup.slot_s, usage, self._arrivals.semantics)

    def _choose_popular(self, seen: Observation, cache: Array, item: Array, rates: Array) -> None:
        """Picks the items with the most long-term demand, which the next plan forecasts at every edge node."""
        self._scratch = grown(self._scratch, len(seen.items))
        count = enough_candidates(seen, self._settings.candidates // 2)
        item, demand = _sum_by_item(
            self._scratch, item[: np.searchsorted(cache, self._setup.first_vehicle)], rates @ _POPULAR_BLEND
        )
        self._popular = item[np.argpartition(-demand, count)[:count]] if len(item) > count else item

    def _after_request(self, missed: Array, keys: Array, forecast: Array) -> Array:
        """Estimates `Forecast.after_request`: the mean uplift of a pair's forecast from one plan to the next, per miss.

        There is one running mean for the edge nodes and one for the vehicles.
        """
        is_vehicle, missed = self._setup.is_vehicle, np.sort(missed)
        count = np.bincount(is_vehicle[missed >> 32], minlength=2)
        uplift = _sum_over_misses(missed, keys, forecast, is_vehicle) - _sum_over_misses(
            missed, *self._last, is_vehicle
        )
        self._uplift, self._last = self._uplift * (1 - 1 / _UPLIFT_MISSES) ** count + (uplift, count), (keys, forecast)
        return np.take(np.maximum(self._uplift[0], 0) / (self._uplift[1] + 1), is_vehicle)


def _rows_of(wanted: Array, keys: Array, rates: Array) -> Array:
    """The rates of the `wanted` keys, which are 0 for those that the sorted `keys` lack."""
    rows: Array = np.pad(rates.astype(np.float32), ((0, 1), (0, 0))).take(positions(keys, wanted), axis=0)
    return rows


def _audience_members(user: Array, cell: Array, vehicle: Array, activity: Array, effort: float) -> Members:
    cache, at = audiences(cell, vehicle)
    order = np.argsort(cache, kind="stable")
    weights = activity[:, [0, _LONG_SPAN, 0]].astype(np.float64)
    weights[:, EFFORT] = np.minimum(weights[:, EFFORT] * (effort / weights[:, EFFORT].sum()), 1)
    return Members(pair_keys(cache, user[at])[order], weights[at[order]], cell[at[order]])


@allocating_kernel
def _sum_by_item(scratch: Array, item: Array, values: Array) -> tuple[Array, Array]:
    """Returns the distinct items and the sum of each one's values, which must be positive.

    `scratch` has a zero for each known item, and is left that way.
    """
    distinct, total, found = np.empty(len(item), np.int64), np.empty(len(item)), 0
    for row in range(len(item)):
        distinct[found] = item[row]
        found += scratch[item[row]] == 0
        scratch[item[row]] += values[row]
    for k in range(found):
        total[k], scratch[distinct[k]] = scratch[distinct[k]], 0
    return distinct[:found], total[:found]


def _sum_over_misses(missed: Array, keys: Array, values: Array, is_vehicle: Array) -> Array:
    """Sums the values whose keys are among the sorted `missed`, for edge nodes and for vehicles."""
    row = np.flatnonzero(positions(missed, keys) >= 0)
    return np.bincount(is_vehicle[keys[row] >> 32], values[row], 2)
