"""The correction by true demand, on cases worked by hand."""

import numpy as np
import pytest

import cachebench
from cachebench import Component, hookimpl
from cachebench.stages import ANY_CACHE, Scorer, Scores
from cachebench.workload.trace import Attributes, Trace
from tests.plugins.tgn_ddpg.support import Probe


def contents(slots, sizes, values, per_request=(0,), use_time_s=None, **overrides):
    """What each cache holds after the slots, which follow one that brings the first scores with an oversized item."""

    class Fixed(Scorer):
        def score(self, seen, forecast):
            item = np.arange(len(values))
            return Scores(np.full_like(item, ANY_CACHE), item, np.array(values, float), None, np.array(per_request))

    class Plugin:
        @hookimpl
        def cachebench_scorers(self):
            return [Component("fixed", "", Fixed)]

    sizes, filler = np.array([*sizes, 1000]), len(sizes)
    slots = [[filler], *slots, [filler]]
    item = np.concatenate(slots)
    time_s = np.concatenate([100.0 * k + np.arange(len(slot)) for k, slot in enumerate(slots)])
    listed = Attributes(np.arange(len(sizes)), None, np.arange(len(sizes)) - 99.0, sizes)
    usage = None if use_time_s is None else np.array([1, *use_time_s, 1.0])
    trace = Trace(item, time_s, sizes[item], np.zeros(len(item), int), use_time_s=usage, items=listed)
    probe = Probe()
    # With a long round trip every request costs about 1, whatever its size.
    terms = {"capacity": "10B", "slot": "100s", "warmup": 0, "scenario.costs.backhaul_rtt_s": 0.5} | overrides
    cachebench.run(
        trace=trace, scorer="fixed", placer="probe", updater="popularity", plugins=[probe, Plugin()], **terms
    )
    held = probe.calls[-1][0].contents
    return [sorted(held.item[held.cache == cache].tolist()) for cache in range(len(per_request))]


def test_it_deletes_from_the_bottom_and_only_until_the_newcomer_fits():
    assert contents([[0, 1, 2, 3]], sizes=[3, 3, 4, 5], values=[3, 6, 12, 20]) == [[2, 3]]


def test_it_deletes_nothing_if_the_lesser_copies_would_not_make_room():
    assert contents([[0, 1, 2, 3]], sizes=[3, 3, 4, 5], values=[3, 9, 12, 10]) == [[0, 1, 2]]


def test_without_scores_it_is_lru():
    terms = {"requests": 3000, "items": 300, "slot": "1d"}
    assert cachebench.run("tgn_ddpg", **terms).metrics == cachebench.run("lru", **terms).metrics


def test_an_equal_does_not_displace():
    assert contents([[0, 1]], sizes=[10, 10], values=[1, 1]) == [[0]]


@pytest.mark.parametrize(
    ("slots", "correction", "held"),
    [
        ([[0], [1, 1]], True, 0),
        ([[0], [1, 1, 1]], True, 1),
        ([[0], [0, 1, 1, 1]], True, 0),
        ([[0], [1, 1], [1, 1]], True, 0),
        ([[0], [1, 1, 1]], False, 0),
    ],
)
def test_true_requests_add_up_within_a_slot(slots, correction, held):
    assert contents(slots, [10, 10], [2.5, 0], [1], **{"updater.correction": correction}) == [[held]]


ROAD = {"scenario": "vehicular", "edges": 1, "vehicles": 1, "pedestrians": 0, "vehicle_capacity": "10B"}


@pytest.mark.parametrize(
    ("per_request", "one_location", "held"),
    [([2, 1], True, [[0], []]), ([2, 1], False, [[0], [0]])],
)
def test_an_item_stays_where_it_is_worth_more(per_request, one_location, held):
    assert contents([[0]], [10], [0], per_request, **ROAD, **{"updater.one_location": one_location}) == held


def test_an_edge_copy_that_is_worth_more_in_the_vehicle_goes_first():
    found = {
        one: contents([[0, 1]], [10, 10], [5, 0], [1, 2], **ROAD, **{"updater.one_location": one})
        for one in (True, False)
    }
    assert found == {True: [[1], [0]], False: [[0], [0]]}


def test_long_use_counts_in_a_vehicle():
    terms = ROAD | {"capacity": "1B"}
    assert contents([[0], [1]], [10, 10], [1.5, 0], [0, 1], use_time_s=[1, 1], **terms)[1] == [0]
    assert contents([[0], [1]], [10, 10], [1.5, 0], [0, 1], use_time_s=[1, 9], **terms)[1] == [1]


@pytest.mark.parametrize(("stale_after", "requests", "held"), [(None, 8, 0), (4, 4, 0), (4, 8, 1)])
def test_a_high_score_gives_way_only_once_it_is_stale(stale_after, requests, held):
    assert contents([[0], [1] * requests], [10, 10], [100, 0], [1], **{"updater.stale_after": stale_after}) == [[held]]


def test_scores_are_not_stale_before_a_cacheful_has_been_requested():
    assert contents([[0], [1] * 8], [10, 1], [100, 0], [1], **{"updater.stale_after": 4}) == [[0]]
