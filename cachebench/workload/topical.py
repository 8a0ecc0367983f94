"""A shot-noise workload: items on topics are published, rise and fade, and users in taste groups request them.

An item's first requests, which are those that are not repeats, are a Poisson process whose rate follows age * exp(-age
/ peak). Each request may be repeated later by the same user. An item's stickiness is a random factor that raises its
chance of a repeat, its use time and its use count.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cachebench.arrays import Array
from cachebench.jit import inline, kernel
from cachebench.rng import choose
from cachebench.workload.builtin import TopicalSettings
from cachebench.workload.trace import Attributes, Trace
from cachebench.workload.zipf import zipf_shares

RATING_TOP = 5.0
# Publication starts this many peak ages before the run, so that popular items already exist when it begins.
LEAD_PEAK_AGES = 3.0
# The number of requests processed at a time, chosen so that intermediate arrays fit in the CPU cache.
_CHUNK = 8192


@dataclass(frozen=True)
class TopicalRates:
    """The true request rates of the topical workload, which only oracles see. It implements `TrueRates`."""

    volume: Array
    """Each item's expected first requests over its whole life."""
    published_s: Array
    peak_s: Array
    topic: Array
    audience: Array
    repeat_chance: Array
    repeat_after_s: float

    def at(self, time_s: float) -> tuple[Array, Array, Array]:
        age = np.maximum(time_s - self.published_s, 0) / self.peak_s
        return self.volume * age * np.exp(-age) / self.peak_s, self.topic, self.audience

    def repeats(self, item: Array, age_s: Array) -> Array:
        rate: Array = self.repeat_chance[item] * np.exp(-age_s / self.repeat_after_s) / self.repeat_after_s
        return rate


def generate(settings: TopicalSettings, rng: np.random.Generator) -> Trace:
    s = settings
    duration_s = s.requests / s.rate_hz
    group = rng.integers(s.groups, size=s.users)
    group_taste = rng.dirichlet(np.full(s.topics, s.group_breadth), s.groups)
    taste = rng.gamma(s.user_conformity * group_taste[group] + 0.01) + 1e-9
    taste /= taste.sum(axis=1, keepdims=True)
    topic_demand = taste.T * rng.lognormal(0, s.activity_spread, s.users)

    topic = rng.choice(s.topics, s.items, p=topic_demand.sum(axis=1) / topic_demand.sum())
    peak_s = s.peak_age_s * rng.lognormal(0, s.peak_age_spread, s.items)
    stickiness = rng.uniform(0, 2, s.items)
    rates = TopicalRates(
        volume=zipf_shares(s.items, s.zipf),
        published_s=rng.uniform(-LEAD_PEAK_AGES * peak_s, duration_s),
        peak_s=peak_s,
        topic=topic,
        audience=topic_demand / topic_demand.sum(axis=1, keepdims=True),
        repeat_chance=s.repeat_chance * stickiness,
        repeat_after_s=s.repeat_after_s,
    )
    time_s, item, user, volume = _draw(rates, s.requests, duration_s, rng)

    size_bytes = np.ceil(s.size_bytes * rng.lognormal(0, s.size_spread, s.items)).astype(np.int64)
    quality, leniency = rng.normal(0, 0.5, s.items), rng.normal(0, 0.3, s.users)
    liking, use_time_s = np.tanh(np.log(s.topics * taste) / 2), s.use_time_s * (0.5 + stickiness / 2)

    def rating(item: Array, user: Array) -> Array:
        mean = 3.2 + 0.8 * liking[user, topic[item]] + quality[item] + leniency[user]
        stars: Array = np.clip(np.round(mean + rng.normal(0, 0.5, len(item))), 1, RATING_TOP)
        return stars

    return Trace(
        item=item,
        time_s=time_s,
        size_bytes=size_bytes[item],
        user=user,
        rating=_in_chunks(rating, item, user),
        rating_top=RATING_TOP,
        use_time_s=_in_chunks(lambda item: use_time_s[item] * rng.lognormal(0, 0.5, len(item)), item),
        use_count=_in_chunks(lambda item: 1 + rng.poisson(stickiness[item]), item),
        items=Attributes(np.arange(s.items), _features(topic, s, rng), rates.published_s, size_bytes),
        users=Attributes(np.arange(s.users), _features(group, s, rng)),
        true_rates=replace(rates, volume=volume),
    )


def _in_chunks(function: Callable[..., Array], *columns: Array) -> Array:
    """Applies a function to long columns in chunks, to avoid large intermediate arrays."""
    count, head = len(columns[0]), function(*(column[:_CHUNK] for column in columns))
    whole = np.empty((count, *head.shape[1:]), head.dtype)
    whole[:_CHUNK] = head
    for first in range(_CHUNK, count, _CHUNK):
        whole[first : first + _CHUNK] = function(*(column[first : first + _CHUNK] for column in columns))
    return whole


def _features(kind: Array, s: TopicalSettings, rng: np.random.Generator) -> Array:
    centres = rng.normal(size=(kind.max() + 1, s.features))
    centres /= np.linalg.norm(centres, axis=1, keepdims=True)
    spread = s.feature_noise / np.sqrt(s.features)
    return _in_chunks(
        lambda kind: (centres[kind] + rng.normal(0, spread, (len(kind), s.features))).astype(np.float32), kind
    )


def _draw(
    rates: TopicalRates, requests: int, duration_s: float, rng: np.random.Generator
) -> tuple[Array, Array, Array, Array]:
    """Draws exactly `requests` requests. Returns their times, items and users, and the volumes rescaled to match."""
    youngest = np.maximum(-rates.published_s, 0) / rates.peak_s
    oldest = (duration_s - rates.published_s) / rates.peak_s
    before, after = (_survival(age, np.exp(-age)) for age in (youngest, oldest))
    within = rates.volume * (before - after)

    def first_time_s(item: Array) -> Array:
        age = _age_at(rng.uniform(after[item], before[item]), youngest[item], np.minimum(oldest[item], 40))
        time_s: Array = np.maximum(rates.published_s[item] + age * rates.peak_s[item], 0)
        return time_s

    item = choose(rng, within / within.sum(), requests)
    time_s = _in_chunks(first_time_s, item)
    user, topic = np.empty(requests, np.int64), rates.topic.astype(np.int16)[item]
    for one, audience in enumerate(rates.audience):
        on_topic = np.flatnonzero(topic == one)
        user[on_topic] = choose(rng, audience, len(on_topic))

    # A first request and its repeats form a chain. Chains are kept in order until there are enough requests.
    times, chains, asked = [time_s], [np.arange(requests)], item
    while len(asked):
        later = _in_chunks(lambda time_s: time_s + rng.exponential(rates.repeat_after_s, len(time_s)), times[-1])
        back = _in_chunks(lambda item: rng.random(len(item)) < rates.repeat_chance[item], asked)
        back = np.flatnonzero(back & (later < duration_s))
        times.append(later[back])
        chains.append(chains[-1][back])
        asked = asked[back]
    chain = np.concatenate(chains)
    kept = np.argsort(chain, kind="stable")[:requests]
    chain = chain[kept]
    return np.concatenate(times)[kept], item[chain], user[chain], rates.volume * (chain[-1] + 1) / within.sum()


def _age_at(share: Array, low: Array, high: Array) -> Array:
    """Inverts `_survival`, which has no inverse in closed form, by bisection. It overwrites both bounds."""
    exponent = -(low + high) / 2
    for _ in range(32):
        _bisect_step(share, np.exp(exponent), exponent, low, high)
    return high


@kernel
def _bisect_step(share: Array, decay: Array, exponent: Array, low: Array, high: Array) -> None:
    """Halves each interval [low, high] in place.

    `exponent` is minus the midpoint, and `decay` is exp(exponent). The caller computes that with numpy, whose exp is
    vectorised.
    """
    for i in range(len(share)):
        below, middle, above = low[i], -exponent[i], high[i]
        early = _survival(middle, decay[i]) > share[i]
        below, above = middle if early else below, above if early else middle
        low[i], exponent[i], high[i] = below, -(below + above) / 2, above


@inline
def _survival(age: Any, decay: Any) -> Any:
    """The share of an item's first requests that come after `age` peak ages. `decay` is exp(-age)."""
    return (1 + age) * decay
