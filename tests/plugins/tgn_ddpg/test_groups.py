import numpy as np
import pytest

from cachebench.arrays import unit
from cachebench_tgn_ddpg.tgn.groups import UserGroups, farthest_first
from tests.plugins.tgn_ddpg.support import settings_of


def tastes(kinds, seed=0):
    noise = np.random.default_rng(seed).normal(0, 0.05, (len(kinds), 4))
    return unit(np.eye(4)[kinds] + noise).astype(np.float32)


def test_seeds_are_the_least_similar_pair_and_then_the_farthest():
    angles = np.radians([10, 0, 170, 90, 80])
    assert farthest_first(np.column_stack([np.cos(angles), np.sin(angles)]), 3) == [1, 2, 3]
    assert farthest_first(np.array([[1.0, 0], [1.0, 0], [0, 1.0]]), 3) == [0, 2]


def test_k_means_finds_planted_groups_and_keeps_their_numbers():
    groups, kinds, users = UserGroups(settings_of("predictor", group_count=3), 1, 4), np.arange(30) % 3, np.arange(30)
    first, opened = groups.assign(users, tastes(kinds), np.zeros(30, int), clock=10)
    assert ((first == first[:, None]) == (kinds == kinds[:, None])).all()
    assert sorted(opened) == sorted(set(first))
    again, opened = groups.assign(users[::-1], tastes(kinds, seed=1)[::-1], np.zeros(30, int), clock=10_000)
    assert (again[::-1] == first).all() and not len(opened)


@pytest.mark.parametrize("new_groups", [True, False])
def test_arrivals_join_a_group_that_fits_or_open_one(new_groups):
    groups = UserGroups(settings_of("predictor", group_count=2, new_groups=new_groups), 2, 4)
    users, profiles = np.arange(5), tastes([0, 1, 0, 2, 2])
    before, _ = groups.assign(users, profiles, np.array([0, 0, 1, 1, 1]), clock=10)
    after, opened = groups.assign(users, profiles, np.zeros(5, int), clock=11)
    assert (after // groups.per_cell == 0).all()
    assert after[:3].tolist() == [before[0], before[1], before[0]]
    if new_groups:
        assert after[3] == after[4] not in before and opened.tolist() == [after[3]]
    else:
        assert set(after) == set(before[:2]) and not len(opened)
