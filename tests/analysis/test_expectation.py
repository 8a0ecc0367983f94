from dataclasses import replace

import pytest

from cachebench import InputError
from cachebench.analysis import Comparison, Expectation
from tests.results.support import HOSTILE, fake, seeds

# `new` leads by 0.1, with a paired interval from 0.0752 to 0.1248. `noisy` leads by 0.05 on average, but not clearly.
RUNS = [
    *seeds("lru", [0.20, 0.40, 0.60], delay_mean_s=0.04, backhaul_bytes=2**30, satisfaction=None),
    *seeds("new", [0.29, 0.50, 0.71]),
    *seeds("noisy", [0.35, 0.30, 0.70]),
    *seeds("twin", [0.20, 0.40, 0.60]),
    fake("fixed", 0.5, exact=True),
    fake("fixed-2.5", 0.52, exact=True),
]


def judge(text, runs=RUNS):
    comparison = Comparison(runs)
    return Expectation.parse(text, comparison.labels).judge(comparison)


@pytest.mark.parametrize(
    ("text", "passed"),
    [
        ("new.hit_ratio > lru.hit_ratio", True),
        (" lru.hit_ratio<new.hit_ratio ", True),
        ("new.hit_ratio < lru.hit_ratio", False),
        ("noisy.hit_ratio > lru.hit_ratio", False),
        ("noisy.hit_ratio <= lru.hit_ratio", False),
        ("noisy.hit_ratio > lru.hit_ratio - 0.3", True),
        ("new.hit_ratio > lru.hit_ratio + 0.075", True),
        ("new.hit_ratio > lru.hit_ratio+7.6e-2", False),
        ("new.hit_ratio < lru.hit_ratio + 0.125", True),
        ("twin.hit_ratio > lru.hit_ratio", False),
        ("twin.hit_ratio >= lru.hit_ratio", True),
        ("fixed-2.5.hit_ratio > fixed.hit_ratio + 3%", True),
        ("fixed-2.5.hit_ratio >= fixed.hit_ratio + 4%", True),
        ("fixed-2.5.hit_ratio > fixed.hit_ratio + 5%", False),
        ("fixed.hit_ratio > 49%", True),
        ("fixed.hit_ratio > .5", False),
        ("fixed.utility > -1", True),
        ("new.hit_ratio > 0.3", False),
        ("lru.delay_mean_s < 50ms", True),
        ("lru.delay_mean_s < 0.03 s", False),
        ("lru.backhaul_bytes <= 1GiB", True),
        ("lru.backhaul_bytes <= 1GB", False),
        ("lru.satisfaction >= 0", False),
    ],
)
def test_verdicts(text, passed):
    (verdict,) = judge(text)
    assert verdict.passed is passed, verdict


def test_a_verdict_gives_both_values_and_the_interval():
    assert str(*judge("new.hit_ratio > lru.hit_ratio")) == (
        "passed: new.hit_ratio > lru.hit_ratio: 0.5 against 0.4; "
        "the difference is +0.1, 95% interval +0.07516 to +0.1248, over 3 seeds"
    )
    assert str(*judge("noisy.hit_ratio > lru.hit_ratio")).endswith("no clear difference")
    assert "may be chance" in str(*judge("a.hit_ratio > b.hit_ratio", [fake("a", 0.2), fake("b", 0.1)]))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("new.hit_ratio", "in quotes"),
        ("new.hit_ratio == lru.hit_ratio", "cannot read"),
        ("new.hit_ratio > lru.hit_ratio > 0", "cannot read"),
        ("new.hit_ratio > __import__('os')", "cannot read"),
        ("new.hit_ratio > lur.hit_ratio", "Did you mean 'lru'"),
        ("new.hitratio > lru.hit_ratio", "Did you mean 'hit_ratio'"),
        ("new.hit_ratio > new.hit_ratio", "with itself"),
        ("new.energy_j > lru.delay_mean_s", "different units"),
        ("new.delay_mean_s < 5GB", "no unit of delay_mean_s"),
        ("new.energy_j < 5%", "no unit of energy_j"),
        ("new.energy_j < 1e999", "too large"),
    ],
)
def test_a_bad_expectation_is_refused_from_the_labels_alone(text, message):
    with pytest.raises(InputError, match=message):
        Expectation.parse(text, ["lru", "new"])


@pytest.mark.parametrize("name", HOSTILE)
def test_any_label_can_be_named(name):
    (verdict,) = judge(f"{name}.hit_ratio > lru.hit_ratio", [fake(name, 0.6), fake("lru", 0.5)])
    assert verdict.passed


def test_each_swept_point_is_judged():
    runs = [
        fake(label, score, swept={"capacity": capacity}, exact=True)
        for label, capacity, score in [("a", 1, 0.2), ("b", 1, 0.1), ("a", 2, 0.3), ("b", 2, 0.4), ("b", 3, 0.5)]
    ]
    verdicts = judge("a.hit_ratio > b.hit_ratio", runs)
    assert [(one.point, one.passed) for one in verdicts] == [(f"capacity={n}", n == 1) for n in (1, 2, 3)]


def test_one_failed_run_fails_it():
    runs = [*RUNS[:3], *seeds("new", [0.7, 0.9]), fake("new", 0, 2, error="worn out")]
    for text in ("new.hit_ratio > lru.hit_ratio", "lru.hit_ratio < new.hit_ratio"):
        (verdict,) = judge(text, runs)
        assert (verdict.passed, verdict.reason) == (False, "new failed on seed 2: worn out")


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"input": {"hash": "another"}}, "different requests"),
        ({"machine": {"host": "another"}}, "not timed on one machine"),
        ({"seed": 1}, "no seed in common"),
    ],
)
def test_runs_that_cannot_be_compared_fail_it(change, reason):
    quick, text = replace(fake("a", 0.5), timing={"total_s": 0.0}), "a.runtime_s < b.runtime_s"
    assert judge(text, [quick, fake("b", 0.5)])[0].passed
    (verdict,) = judge(text, [replace(quick, **change), fake("b", 0.5)])
    assert not verdict.passed
    assert reason in verdict.reason


def test_download_and_task_delay_are_judged_apart():
    runs = [
        fake("a", 0.5, exact=True, download_delay_mean_s=0.3, task_delay_mean_s=0.1),
        fake("b", 0.5, exact=True, download_delay_mean_s=0.2, task_delay_mean_s=0.4),
    ]
    claims = [f"a.{kind}_delay_mean_s < b.{kind}_delay_mean_s - 50ms" for kind in ("download", "task")]
    assert [verdict.passed for claim in claims for verdict in judge(claim, runs)] == [False, True]
