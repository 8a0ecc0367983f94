"""A shot-noise workload: items on topics are published, rise and fade, and users in taste groups request them.

An item's first requests are a Poisson process whose rate follows age * exp(-age / peak). Each request may bring the
same user back later, more often for a sticky item, and sticky items are also used longer and more times.
"""

from dataclasses import dataclass, replace

import numpy as np

from cachebench.arrays import Array
from cachebench.jit import kernel
from cachebench.workload.builtin import TopicalSettings
from cachebench.workload.trace import Attributes, Trace
from cachebench.workload.zipf import zipf_shares

RATING_TOP = 5.0
# Items are published from this many peak ages before the start, so that the run opens on a living catalogue.
HEAD_START = 3.0
# Of requests. It stays in the processor's cache.
_CHUNK = 8192


@dataclass(frozen=True)
class TopicalRates:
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
    appetite = taste.T * rng.lognormal(0, s.activity_spread, s.users)

    topic = rng.choice(s.topics, s.items, p=appetite.sum(axis=1) / appetite.sum())
    peak_s = s.peak_age_s * rng.lognormal(0, s.peak_age_spread, s.items)
    stickiness = rng.uniform(0, 2, s.items)
    rates = TopicalRates(
        volume=zipf_shares(s.items, s.zipf),
        published_s=rng.uniform(-HEAD_START * peak_s, duration_s),
        peak_s=peak_s,
        topic=topic,
        audience=appetite / appetite.sum(axis=1, keepdims=True),
        repeat_chance=s.repeat_chance * stickiness,
        repeat_after_s=s.repeat_after_s,
    )
    time_s, item, user, volume = _draw(rates, s.requests, duration_s, rng)

    size_bytes = np.ceil(s.size_bytes * rng.lognormal(0, s.size_spread, s.items)).astype(np.int64)
    liking = np.tanh(np.log(s.topics * taste[user, topic[item]]) / 2)
    rating = 3.2 + 0.8 * liking + rng.normal(0, 0.5, s.items)[item] + rng.normal(0, 0.3, s.users)[user]
    return Trace(
        item=item,
        time_s=time_s,
        size_bytes=size_bytes[item],
        user=user,
        rating=np.clip(np.round(rating + rng.normal(0, 0.5, s.requests)), 1, RATING_TOP),
        rating_top=RATING_TOP,
        use_time_s=s.use_time_s * (0.5 + stickiness[item] / 2) * rng.lognormal(0, 0.5, s.requests),
        use_count=1 + rng.poisson(stickiness[item]),
        items=Attributes(np.arange(s.items), _features(topic, s, rng), rates.published_s, size_bytes),
        users=Attributes(np.arange(s.users), _features(group, s, rng)),
        true_rates=replace(rates, volume=volume),
    )


def _features(kind: Array, s: TopicalSettings, rng: np.random.Generator) -> Array:
    centres = rng.normal(size=(kind.max() + 1, s.features))
    centres /= np.linalg.norm(centres, axis=1, keepdims=True)
    noise = rng.normal(0, s.feature_noise / np.sqrt(s.features), (len(kind), s.features))
    features: Array = (centres[kind] + noise).astype(np.float32)
    return features


def _draw(
    rates: TopicalRates, requests: int, duration_s: float, rng: np.random.Generator
) -> tuple[Array, Array, Array, Array]:
    """Exactly `requests` requests within the run, and the volumes that they amount to."""
    youngest = np.maximum(-rates.published_s, 0) / rates.peak_s
    oldest = (duration_s - rates.published_s) / rates.peak_s
    before, after = _still_to_come(youngest), _still_to_come(oldest)
    within = rates.volume * (before - after)
    item = rng.choice(len(within), requests, p=within / within.sum())
    age = _age_at(rng.uniform(after[item], before[item]), youngest[item], np.minimum(oldest[item], 40))
    time_s = np.maximum(rates.published_s[item] + age * rates.peak_s[item], 0)
    user = np.empty(requests, np.int64)
    topic = rates.topic[item]
    for one, audience in enumerate(rates.audience):
        theirs = np.flatnonzero(topic == one)
        user[theirs] = rng.choice(len(audience), len(theirs), p=audience)

    # A first request and the returns that follow from it form a chain. Whole chains are kept until there are enough.
    times, chains = [time_s], [np.arange(requests)]
    while len(chains[-1]):
        later = times[-1] + rng.exponential(rates.repeat_after_s, len(chains[-1]))
        back = (rng.random(len(later)) < rates.repeat_chance[item[chains[-1]]]) & (later < duration_s)
        times.append(later[back])
        chains.append(chains[-1][back])
    chain = np.concatenate(chains)
    kept = np.argsort(chain, kind="stable")[:requests]
    chain = chain[kept]
    return np.concatenate(times)[kept], item[chain], user[chain], rates.volume * (chain[-1] + 1) / within.sum()


def _age_at(share: Array, low: Array, high: Array) -> Array:
    """Inverts `_still_to_come`, which has no inverse in closed form, by bisection. It overwrites both bounds."""
    for first in range(0, len(share), _CHUNK):
        part = slice(first, first + _CHUNK)
        for _ in range(32):
            middle = (low[part] + high[part]) / 2
            _narrow(_still_to_come(middle) > share[part], middle, low[part], high[part])
    return high


@kernel
def _narrow(early: Array, middle: Array, low: Array, high: Array) -> None:
    for i in range(len(middle)):
        low[i], high[i] = (middle[i], high[i]) if early[i] else (low[i], middle[i])


def _still_to_come(age: Array) -> Array:
    """The share of an item's first requests that come after `age` peak ages."""
    share: Array = (1 + age) * np.exp(-age)
    return share
