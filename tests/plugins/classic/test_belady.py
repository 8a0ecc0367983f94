import itertools
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cachebench.updaters import Updater
from tests.plugins.classic.support import churned, hits, offering


def most_hits(items, capacity, bypass):
    """Tries every choice of victim."""

    @cache
    def best(at, held):
        if at == len(items):
            return 0
        both = held | {items[at]}
        if len(both) <= capacity:
            return (items[at] in held) + best(at + 1, both)
        return max(best(at + 1, both - {victim}) for victim in (both if bypass else held))

    return best(0, frozenset())


@pytest.mark.parametrize("policy", ["belady", "belady_bypass"])
@settings(max_examples=60)
@given(items=st.lists(st.integers(0, 5), min_size=8, max_size=20), capacity=st.integers(1, 4))
def test_equals_brute_force(policy, items, capacity):
    assert sum(hits(policy, items, capacity)) == most_hits(items, capacity, bypass=policy == "belady_bypass")


class PlainBelady(Updater):
    """Looks through the whole future at each eviction."""

    bypass = False

    def __init__(self, settings, setup, cache):
        super().__init__(settings, setup, cache)
        self.audience = (setup.future.cell == cache) | (setup.future.vehicle == cache)
        self.held, self.order = {}, itertools.count(1)

    def past_and_future(self, item, event):
        future = self.setup.future
        served = np.searchsorted(future.time_s, event.time_s) if event.prefetch else event.request + 1
        uses = np.flatnonzero(self.audience & (future.item == item))
        return uses[uses < served].max(initial=-1), uses[uses >= served].min(initial=len(future.item)), served - 1

    def evict(self, row, event):
        def rank(row):
            """Among the items that are never used again, the one that was cached or used longest ago goes first."""
            item, cached = self.held[row]
            last, following, _ = self.past_and_future(item, event)
            return -following, max(cached, (last, 0))

        victim = min(self.held, key=rank)
        if self.bypass and self.past_and_future(event.item, event)[1] > -rank(victim)[0]:
            return row
        del self.held[victim]
        return victim

    def insert(self, row, event):
        self.held[row] = event.item, (self.past_and_future(event.item, event)[2], next(self.order))

    def remove(self, row, event):
        del self.held[row]


@pytest.mark.parametrize("policy", ["belady", "belady_bypass"])
@pytest.mark.parametrize(
    "scenario", [{"scenario": "single"}, {"edges": 3, "vehicles": 12, "pedestrians": 4}], ids=["single", "vehicular"]
)
def test_follows_each_caches_audience_through_drops_and_prefetches(policy, scenario):
    plain = type("Plain", (PlainBelady,), {"bypass": policy == "belady_bypass"})
    plugin = offering("cachebench_updaters", "plain", plain, oracle=True)
    run = {"items": 80, "requests": 2000, "capacity": "12%", "vehicle_capacity": "5%", "slot": "3s"} | scenario
    assert churned(policy, **run).metrics == churned(policy, [plugin], updater="plain", **run).metrics
