"""Tracks made on the spot, and runs on them."""

from copy import deepcopy

import numpy as np

import cachebench
from cachebench.stages import Plan
from tests.engine.support import placer_of, plugin, watching


def parked(*stays):
    """A table with a fix each second for each (id, first, last, x[, kind])."""
    rows = [
        (name, float(t), float(x), 1000.0, *(kind or ["car"]))
        for name, first, last, x, *kind in stays
        for t in range(first, last + 1)
    ]
    return dict(zip(("id", "time", "x", "y", "kind"), map(list, zip(*rows, strict=True)), strict=True))


def traffic(seed, count=25, span_s=100):
    """Vehicles that come, drive along a street at a changing speed, and go."""
    rng, rows = np.random.default_rng(seed), []
    for number in range(count):
        first, x = int(rng.integers(span_s - 10)) * (number > 2), rng.uniform(0, 2000)
        for t in range(first, min(span_s, first + int(rng.integers(5, 60)))):
            rows.append((f"v{number}", float(t), x := x + rng.uniform(0, 30), 1000.0))
    return dict(zip(("id", "time", "x", "y"), map(np.array, zip(*rows, strict=True)), strict=True))


def tracks(**settings):
    return {f"scenario.tracks.{name}": value for name, value in settings.items()}


def drive(requests, mobility, plan=None, policy="lru", **overrides):
    """Runs (time, user, item) requests, with edge nodes at x = 0 and 2000 that cache nothing of their size.

    Returns the result, each request's way, and the observations if there is a `plan(seen)`.
    """
    trace = dict(zip(("time", "user", "item"), map(list, zip(*requests, strict=True)), strict=True))
    terms = {"capacity": "1B", "vehicle_capacity": "1MB", "warmup": 0, "slot": "5s", "prefetch_budget": 100}
    terms |= tracks(edge_xy=[[0, 1000], [2000, 1000]], absent_s=1, departed_s=1) | overrides
    observations = []

    def decide(seen):
        observations.append(deepcopy(seen))
        return plan(seen) or Plan()

    if plan:
        terms |= {"placer": "probe", "plugins": [plugin(placer=placer_of(decide))]}
    with watching() as watched:
        result = cachebench.run(policy, trace=trace | {"size": [1000] * len(requests)}, mobility=mobility, **terms)
    return result, [answer[0] for answer in watched.answers], observations
