import numpy as np
import pytest
from pytest import approx
from scipy import stats

from cachebench.analysis import Comparison
from cachebench.analysis.statistics import Sample
from tests.results.support import seeds


def sample(values):
    return Sample(dict(enumerate(values)))


@pytest.mark.parametrize("count", [2, 3, 5, 30])
def test_intervals_are_those_of_scipy(count):
    first, second = np.random.default_rng(count).normal(size=(2, count))
    alone, paired = sample(first).estimate(), sample(first).minus(sample(second)).estimate()
    assert (alone.low, alone.high) == approx(tuple(stats.ttest_1samp(first, 0).confidence_interval()))
    assert (paired.low, paired.high) == approx(tuple(stats.ttest_rel(first, second).confidence_interval()))


@pytest.mark.parametrize("count", [2, 5, 10])
def test_intervals_cover_the_truth_95_times_in_100(count):
    # Each seed has a hard or an easy workload, which both policies meet.
    rng, trials, covered = np.random.default_rng(0), 2000, np.zeros(3)
    for _ in range(trials):
        workload = rng.normal(0, 0.05, count)
        old, new, twin = workload + rng.normal([[0.3], [0.31], [0.3]], 0.005, (3, count))
        (point,) = Comparison([*seeds("old", old), *seeds("new", new), *seeds("twin", twin)], "old").points
        mean = point.groups["new"].estimate("hit_ratio")
        gain, nothing = (point.difference(point.groups[label], "hit_ratio") for label in ("new", "twin"))
        covered += mean.low < 0.31 < mean.high, gain.low < 0.01 < gain.high, nothing.sign == 0
    assert covered / trials == approx([0.95] * 3, abs=0.015)


def test_pairs_are_by_seed_and_not_by_order():
    difference = Sample({0: 1.0, 1: 5.0, 2: 9.0}).minus(Sample({2: 8.0, 7: 0.0, 0: 0.0}))
    assert difference.by_seed == {0: 1, 2: 1}
    assert Sample({0: 1.0}).minus(Sample({1: 1.0})) is None


def test_an_exact_value_pairs_with_every_seed():
    exact, random = Sample.constant(2.0), Sample({3: 1.0, 4: 5.0})
    assert exact.minus(random) == Sample({3: 1, 4: -3})
    assert random.minus(exact) == Sample({3: -1, 4: 3})


def test_only_an_exact_single_value_has_a_sign():
    assert Sample.constant(-1e-9).estimate().sign == -1
    assert Sample({0: 100.0}).estimate().sign is None


def test_rounding_is_no_difference():
    assert Sample.constant(0.1 + 0.2).minus(Sample.constant(0.3)).estimate().sign == 0
