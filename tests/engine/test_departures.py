"""A vehicle's cache that is cleared for a newcomer holds no trace of the one before."""

from unittest import mock

import numpy as np
import pytest

from cachebench.config.registry import Registry, load
from cachebench.engine.driver import KernelDriver
from tests.engine.support import MB, Item, PlainLru, on_street

VEHICLE = 4


def ways(requests, cleared_at=None, **settings):
    serve = KernelDriver.serve

    def serving(driver, links, first, stop):
        if first == cleared_at:
            driver.clear(requests[first][0], np.array([VEHICLE]))
        return serve(driver, links, first, stop)

    with mock.patch.object(KernelDriver, "serve", serving):
        return [way for way, *_ in on_street(requests, [(0, 0)], warmup=cleared_at or 0, **settings).answers]


@pytest.mark.parametrize("name", ["lfu", "sieve", "arc", "gdsf", None])
def test_a_cleared_cache_behaves_like_a_new_one(name):
    updater = load(Registry().find("updater", name)) if name else PlainLru
    requests = [(100.0 * k, 0, item) for k, item in enumerate(np.random.default_rng(0).zipf(1.3, 400) % 30)]
    settings = {"items": (Item(),) * 30, "vehicle_capacity": 5 * MB, "updater": updater}
    anew, cleared, kept = ways(requests[200:], **settings), ways(requests, 200, **settings), ways(requests, **settings)
    own = [[way == "own_vehicle" for way in run[-200:]] for run in (anew, cleared, kept)]
    assert own[0] == own[1] != own[2]


def test_nobody_joins_a_transfer_to_a_vehicle_that_has_left():
    # The edge node has its copy after 0.85 s, and the vehicle after 1.85 s.
    requests = [(0.0, 0, 0), (1.0, 0, 0)]
    assert ways(requests, capacity=1)[1] == "pending"
    assert ways(requests, 1, capacity=1)[1] == "cloud"
