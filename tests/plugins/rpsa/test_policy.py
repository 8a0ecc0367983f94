"""The predictor's forecasts, the scorer's values, and the whole policy."""

from dataclasses import replace
from functools import cache
from itertools import pairwise

import numpy as np
import pytest
from pytest import approx

import cachebench
from cachebench.config.compose import compose
from cachebench.config.registry import Registry
from cachebench.stages import Forecast, Placer, Plan, Predictor
from cachebench.workload.trace import Attributes, Trace
from cachebench_rpsa.history import History
from tests.engine.support import plugin

FOG = {"scenario": "fog", "requests": 20_000, "items": 1000, "workload.peak_age_s": 120}
POLICIES = [file.stem for _, file in Registry().config_files("policy")]


def probed(policy="rpsa", predictor=None, **terms):
    """The result, and (observation, forecast, scores) for each plan."""
    calls = []

    class Keeps(Placer):
        def place(self, seen, forecast, scores):
            calls.append((seen, forecast, scores))
            return Plan()

    stages = {"placer": Keeps} | ({"predictor": predictor} if predictor else {})
    return cachebench.run(policy, plugins=[plugin(**stages)], **dict.fromkeys(stages, "probe"), **terms), calls


def two_tastes(count=6000):
    """Users of each parity request items of their own parity four times in five, and rate two items in four 5."""
    rng = np.random.default_rng(0)
    user = rng.integers(12, size=count)
    item = 2 * rng.integers(count // 10, size=count) + (user + (rng.random(count) < 0.2)) % 2
    ids = np.arange(count // 5)
    items = Attributes(ids, np.eye(2)[ids % 2], ids / len(ids) - 1)
    rating = np.where(item % 4 < 2, 5, 2)
    return Trace(item=item, time_s=np.arange(count) * 1.0, user=user, rating=rating, rating_top=5, items=items)


def test_the_history_counts_each_users_requests_and_their_age():
    history = History()
    history.reserve(3, 5)
    history.add(np.array([0, 1, 0]), np.array([4, 4, 2]))
    history.add(np.array([0, 1]), np.array([4, 3]))
    earlier = history.earlier(np.array([2, 0, 1]), np.array([2, 4]))
    assert [column.tolist() for column in earlier] == [[2, 3, 5], [1, 2, 1], [2, 1, 3]]


def test_a_long_history_is_read_as_far_back_as_its_depth():
    rng, history = np.random.default_rng(0), History()
    user, item = rng.choice(3, 6000, p=[0.8, 0.19, 0.01]), rng.integers(50, size=6000)
    history.reserve(3, 50)
    for part in np.array_split(np.arange(6000), 7):
        history.add(user[part], item[part])
    expected = [
        [25 * who + column, len(when), 5999 - when[-1]]
        for who in range(3)
        for column in range(25)
        if (when := [at for at in np.flatnonzero(user == who)[-4096:] if item[at] == 2 * column])
    ]
    assert np.column_stack(history.earlier(np.arange(3), np.arange(0, 50, 2))).tolist() == expected


@pytest.mark.parametrize("policy", ["rpsa", "rpsa_literal"])
def test_each_region_is_forecast_its_own_users_tastes_and_ratings(policy):
    regions = {"scenario.presence.least": 1, "scenario.presence.greatest": 1, "scenario.presence.roaming": 0}
    terms = {"scenario": "fog", "edges": 12, "pedestrians": 12, "capacity": 5, "predictor.horizon": 256}
    trace = two_tastes()
    seen, forecast, _ = probed(policy, trace=trace, **terms, **regions)[1][-1]
    for user, cell in zip(dict.fromkeys(trace.user), seen.terminals.cell[seen.users.terminal], strict=True):
        theirs = forecast.cache == cell
        odd = forecast.requests[theirs & (forecast.item % 2 == 1)].sum() / forecast.requests[theirs].sum()
        assert odd == approx(0.8 if user % 2 else 0.2, abs=0.12)
    assert forecast.rating[forecast.item % 4 < 2].mean() > 0.85 > 0.55 > forecast.rating[forecast.item % 4 >= 2].mean()


@cache
def forecast_and_actual(scenario):
    """The requests forecast for each (edge node, item) in each slot, and those that came."""
    calls = probed(**FOG | {"scenario": scenario, "workload": "mixture"})[1][20:]
    edges = calls[0][0].terminals.cell.max() + 1
    expected = np.concatenate([forecast.requests[forecast.cache < edges] for _, forecast, _ in calls[:-1]])
    actual = []
    for (_, forecast, _), (seen, _, _) in pairwise(calls):
        rows = forecast.rows(seen.requests.cell, seen.requests.item)
        actual.append(np.bincount(rows[rows >= 0], minlength=len(forecast))[forecast.cache < edges])
    return expected, np.concatenate(actual)


@pytest.mark.parametrize("scenario", ["single", "fog", "vehicular"])
def test_the_forecast_is_in_requests_a_slot(scenario):
    expected, actual = forecast_and_actual(scenario)
    assert expected.sum() == approx(actual.sum(), rel=0.05)


@pytest.mark.parametrize("scenario", ["single", "fog", "vehicular"])
def test_the_forecast_of_the_likeliest_items_is_calibrated(scenario):
    expected, actual = forecast_and_actual(scenario)
    likeliest = expected > np.quantile(expected, 0.95)
    assert expected[likeliest].sum() == approx(actual[likeliest].sum(), rel=0.15)


def test_each_earlier_request_multiplies_a_click_probability_by_omega():
    trace = Trace(item=np.array([0, 1, 1, 2, 2, 2, 0]), time_s=np.array([0.0] * 6 + [99]))
    terms = {"trace": trace, "capacity": 1, "predictor.min_requests": 1, "predictor.repeat_decay": 0.5}
    ((_, forecast, _),) = probed("rpsa_literal", **terms)[1]
    assert forecast.requests == approx([0.5 * 0.5, 0.5 * 0.25, 0.5 * 0.125])


@pytest.mark.parametrize(("repeats", "omega"), [(False, 0), (True, 1)])
def test_omega_is_fitted(repeats, omega):
    rng = np.random.default_rng(0)
    item = np.concatenate([rng.choice(100, 60, replace=repeats) for _ in range(60)])
    trace = Trace(item=item, time_s=np.arange(3600) * 4.0, user=np.arange(3600) // 60)
    logs = cachebench.run("rpsa", trace=trace, capacity=5).logs
    assert logs["predictor.repeat_decay"]["last"] == approx(omega, abs=0.2 * omega + 0.01)


def test_returns_are_forecast_in_the_cell_of_the_user_who_will_make_them():
    def forecast_over_actual(returns):
        """Only the (cell, item) pairs that have just been requested count."""
        terms = FOG | {"workload.repeat_chance": 0.45, "workload.repeat_after_s": 20, "zipf": 0}
        expected = actual = 0
        for (seen, forecast, _), (then, _, _) in pairwise(probed(**terms, **{"predictor.returns": returns})[1][20:]):
            rows = np.unique(forecast.rows(seen.requests.cell, seen.requests.item))
            expected += forecast.requests[rows].sum()
            actual += np.isin(forecast.rows(then.requests.cell, then.requests.item), rows).sum()
        return expected / actual

    assert forecast_over_actual(False) < 0.7 < 0.85 < forecast_over_actual(True) < 1.15


A_RESULT = {"scorer.neighbour_weight": 1, "task_share": 1, "scenario.costs.local_cpu_hz": 1e3}


@pytest.mark.parametrize(
    ("overrides", "by_distance"),
    [
        ({"scorer.neighbour_weight": 0}, [1.5, 1.5, 0.5]),
        ({"scorer.neighbour_weight": 0, "scorer.clicks": False}, [0.5, 0.5, 0.5]),
        # The one copy serves three regions, and any other would add only the far one.
        ({"scorer.neighbour_weight": 1}, [4.5, 0.5, 0.5]),
        ({"scorer.neighbour_weight": 0.5}, [3, 1, 0.5]),
        ({"scorer.neighbour_weight": 1, "cooperation": "none"}, [1.5, 1.5, 0.5]),
        (A_RESULT, [4.5, 0.5, 0.5]),
        (A_RESULT | {"cooperation": "downloads"}, [1.5, 1.5, 0.5]),
    ],
    ids=["own region", "rating alone", "any hit", "half and half", "alone", "a result", "an unshared result"],
)
def test_a_score_is_requests_times_rating_here_and_next_door(overrides, by_distance):
    def distance(seen):
        """The hops from the one edge node that holds the item, on a square of four."""
        return np.array([0, 1, 1, 2])[np.arange(4) ^ seen.contents.cache.item()]

    class Given(Predictor):
        def predict(self, seen):
            requests = np.where(distance(seen) == 2, 1.0, 3.0)
            return Forecast(np.arange(4), np.zeros(4, int), requests, np.full(4, 0.2), rating=np.full(4, 0.5))

    trace = Trace(item=np.zeros(2, int), time_s=np.array([0.0, 61]))
    ((seen, _, scores),) = probed(predictor=Given, trace=trace, scenario="fog", edges=4, capacity=1, **overrides)[1]
    assert scores.value == approx(np.take(by_distance, distance(seen)))
    if "scorer.clicks" not in overrides:
        assert scores.per_request == approx([0.1] * 4)


def test_in_fog_rpsa_beats_every_classic_policy_and_the_literal_one_without_prefetching():
    classic = [name for name in POLICIES if compose({"policy": name}, Registry()).kind == "classic"]
    ours = cachebench.run("rpsa", **FOG).metrics
    assert "gdsf" in classic and ours["prefetch_bytes"] == 0
    for name in [*classic, "rpsa_literal"]:
        theirs = cachebench.run(name, **FOG).metrics
        assert ours["satisfaction"] > theirs["satisfaction"], name
        # Like rpsa, cooperative sees its neighbours' contents, and their hit ratios are level.
        assert ours["hit_ratio"] > theirs["hit_ratio"] - 0.01 * (name == "cooperative"), name


def test_the_literal_cache_goes_stale():
    def admitted_late(policy):
        calls = probed(policy, **FOG)[1]
        return sum(len(seen.evictions.item) for seen, _, _ in calls[len(calls) // 2 :])

    assert admitted_late("rpsa_literal") < admitted_late("rpsa") / 5


@pytest.mark.parametrize(
    "mix",
    [
        {"policy": "rpsa", "placer": "greedy"},
        {"policy": "rpsa", "predictor": "decay"},
        {"policy": "rpsa", "updater": "popularity"},
        {"policy": "decay", "predictor": "fm_tensor"},
        {"policy": "decay", "updater": "priority"},
    ],
    ids=lambda mix: " ".join(mix.values()),
)
def test_the_stages_mix_with_others_and_beat_lru(mix):
    metrics = cachebench.run(**FOG, **mix).metrics
    assert metrics["hit_ratio"] > cachebench.run("lru", **FOG).metrics["hit_ratio"]
    assert (metrics["prefetch_bytes"] > 0) == ("placer" in mix or mix["policy"] == "decay")


@pytest.mark.parametrize("policy", ["rpsa", "rpsa_literal"])
def test_it_says_what_it_did_without(policy):
    def notes(trace):
        return " ".join(note for note in cachebench.run(policy, trace=trace, capacity=5).notes if "fm_tensor" in note)

    whole = two_tastes(500)
    assert notes(whole) == ""
    assert all(lack in notes(Trace(whole.item, whole.time_s)) for lack in ("no ratings", "no features", "no users"))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("policy", ["rpsa", "rpsa_literal"])
@pytest.mark.parametrize(
    ("changes", "overrides"),
    [
        ({"rating": np.full(500, 3.0)}, {}),
        ({"rating": np.full(500, np.nan)}, {}),
        ({"item": np.zeros(500, int)}, {"predictor.min_requests": 1}),
        ({"item": np.arange(500), "user": np.arange(500), "items": None}, {}),
        ({"time_s": np.arange(500) * 1e7}, {"scenario": "fog"}),
        ({}, {"scenario": "fog", "scenario.presence.least": 0, "scenario.presence.greatest": 0}),
        ({}, {"scenario": "vehicular", "vehicle_capacity": 1, "task_share": 0.5}),
        ({}, {"predictor.candidates": 1, "predictor.audience": 1, "predictor.horizon": 1}),
    ],
    ids=["one rating", "unrated", "one item", "all new", "idle years", "nobody present", "vehicles", "least settings"],
)
def test_degenerate_workloads_give_sound_forecasts(policy, changes, overrides):
    result, calls = probed(policy, trace=replace(two_tastes(500), **changes), capacity=3, **overrides)
    assert result.metrics["requests"] == 400
    assert all(((forecast.rating >= 0) & (forecast.rating <= 1)).all() for _, forecast, _ in calls)
