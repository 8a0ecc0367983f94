"""How the ablations judge a part."""

import numpy as np
import pytest
from pytest import approx
from scipy import stats

from benchmarks.ablations import corrected, verdict
from cachebench.analysis.statistics import Estimate, Sample


def test_the_interval_is_widened_for_the_number_of_rows():
    values = np.random.default_rng(0).normal(size=5)
    change = corrected(Sample(dict(enumerate(values))).estimate(), rows=10)
    assert (change.low, change.high) == approx(tuple(stats.ttest_1samp(values, 0).confidence_interval(0.995)))


@pytest.mark.parametrize(
    ("mean", "half_width", "expected"),
    [
        (-0.02, 0.01, "helps"),
        (0.02, 0.01, "hurts"),
        (-0.02, 0.03, "not shown to help"),
        (0, 0, "not shown to help"),
        (-0.0008, 0.0006, "too small to count"),
    ],
)
def test_a_part_helps_only_by_a_clear_and_large_enough_effect(mean, half_width, expected):
    assert verdict(Estimate(mean, half_width, 5, exact=False)) == expected
