"""The head's inputs about an item, worked by hand."""

from types import SimpleNamespace

import numpy as np
from pytest import approx

from cachebench.stages import Items
from cachebench_baselines.hazard.arrivals import ARRIVAL
from cachebench_tgn_ddpg.tgn.item_inputs import ItemInputs


def seen_at(time_s, features, known_s):
    unused = [np.zeros(len(features))] * 4
    return SimpleNamespace(time_s=time_s, items=Items(*unused, np.array(known_s), unused[0], np.array(features)))


def test_features_are_in_standard_deviations_of_all_known_items_and_usage_is_the_latest():
    first, later = seen_at(0, [[1.0, 7]], [0.0]), seen_at(20, [[1.0, 7], [3, 7]], [0.0, 20])
    inputs, new = ItemInputs(first, slot_s=10), np.zeros(2, ARRIVAL)
    inputs.of(first, new[:0], np.array([0]))
    new["event"]["usage"] = [[9, 9, 9], [1, 0, -1]]
    old, young = inputs.of(later, new, np.arange(2))
    assert old == approx([-1.5, 0, 2 * np.log(2.3) - 4, 2, 5, 0, -5])
    assert young == approx([1.5, 0, 2 * np.log(0.3) - 4, 6, 0, 0, 0])


def test_long_features_are_projected_in_the_same_way_in_every_run():
    seen = seen_at(0, np.random.default_rng(0).normal(size=(50, 700)), np.full(50, -np.inf))
    one, other = (ItemInputs(seen, 1).of(seen, np.zeros(0, ARRIVAL), np.arange(50)) for _ in range(2))
    assert one.shape == (50, 37) and np.isfinite(one).all() and np.array_equal(one, other)
    assert one[:, :32].std() == approx(1.5, rel=0.1)
