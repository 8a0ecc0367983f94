"""The factorisation machine against its definition, FTRL against its formulas, and the retraining trigger."""

import math
from itertools import combinations

import numpy as np
import pytest
from pytest import approx

from cachebench_rpsa.clicks import fm, machines
from cachebench_rpsa.clicks.machines import Machines, Samples
from tests.plugins.rpsa.support import settings_of

SHAPES = [(0, 2), (1, 1), (5, 3), (18, 8)]


def double_sum(theta, x):
    features = len(x)
    latent = theta[1 + features :].reshape(-1, features) if features else None
    pairs = sum(latent[:, i] @ latent[:, j] * x[i] * x[j] for i, j in combinations(range(features), 2))
    return theta[0] + theta[1 : 1 + features] @ x + pairs


@pytest.mark.parametrize(("features", "rank"), SHAPES)
def test_the_logit_and_its_gradient_equal_the_double_sums(features, rank):
    rng = np.random.default_rng(0)
    theta, x = rng.normal(size=1 + features * (1 + rank)), rng.normal(size=features)
    slope = np.empty_like(theta)
    assert fm.logit(theta, x, slope) == approx(double_sum(theta, x))
    steps = 1e-5 * np.eye(len(theta))
    assert slope == approx([(double_sum(theta + h, x) - double_sum(theta - h, x)) / 2e-5 for h in steps], abs=1e-7)


@pytest.mark.parametrize(("features", "rank"), SHAPES)
def test_the_batched_logits_equal_the_double_sum(features, rank):
    rng = np.random.default_rng(0)
    theta, x = rng.normal(size=(3, 1 + features * (1 + rank))), rng.normal(size=(4, features))
    expected = [[double_sum(machine, item) for item in x] for machine in theta]
    np.testing.assert_allclose(fm.logits(theta, x), expected, atol=1e-3)


@pytest.mark.parametrize("label", [False, True])
@pytest.mark.parametrize("logit", [-3.0, 0.0, 0.7])
def test_the_loss_is_logistic_and_its_slope_is_the_error(logit, label):
    p = 1 / (1 + math.exp(-logit))
    assert fm.logistic_loss(logit, label) == approx(-math.log(p if label else 1 - p))
    slope = (fm.logistic_loss(logit + 1e-6, label) - fm.logistic_loss(logit - 1e-6, label)) / 2e-6
    assert fm.sigmoid(logit) - label == approx(slope)


def test_two_ftrl_steps_by_hand():
    machine, ftrl = np.zeros((3, 2)), fm.Ftrl(alpha=0.5, beta=1.0, l1=0.1, l2=2.0)
    fm.update(machine, np.array([1.0, 0.1]), -0.6, ftrl)
    # The second |z| is below l1, so that weight stays at exactly 0.
    assert machine[fm.THETA].tolist() == [approx(0.5 / (1.6 / 0.5 + 2)), 0]
    fm.update(machine, np.array([1.0, 0.0]), -0.8, ftrl)
    z = -0.6 - 0.8 - (1 - 0.6) / 0.5 * 0.5 / 5.2
    assert machine[:, 0] == approx([-(z + 0.1) / (2 / 0.5 + 2), z, 1])


def test_the_random_start_survives_a_step_with_no_gradient():
    ftrl = fm.Ftrl(0.1, 1.0, 0.001, 0.1)
    (machine,) = fm.new_machines(1, 3, 2, 0.1, ftrl, np.random.default_rng(0))
    start = machine[fm.THETA].copy()
    fm.update(machine, np.ones(10), 0.0, ftrl)
    assert start[4:].all() and machine[fm.THETA] == approx(start)


def built(features=0, users=2, **changes):
    made = Machines(settings_of("clicks", **changes), features, np.random.default_rng(0))
    made.reserve(users)
    return made


def teach(made, user, labels):
    made.learn(Samples(np.full(len(labels), user), np.zeros((len(labels), 0)), np.array(labels, bool)))


def test_a_user_is_retrained_only_with_enough_samples_and_a_high_enough_mean_loss():
    made = built(retrain_loss=0.5, retrain_samples=4, pooled_rate=1e-9)
    # The pooled machine stays at a logit of -2, so a click loses 2.127 and a pass 0.127.
    made.pooled[0, fm.THETA], made.pooled[0, fm.Z] = -2, 2e9
    teach(made, 0, [1, 1, 1])
    teach(made, 1, [0] * 10 + [1, 1])
    assert made.user_stats["loss"] / made.user_stats["samples"] == approx([2.127, 0.460], abs=1e-3)
    assert not made.personal[:, fm.THETA].any()

    teach(made, 0, [0])
    assert made.user_stats[["samples", "retrainings"]].tolist() == [(0, 1), (12, 0)]
    assert made.user_stats["loss"][0] == 0 and made.personal[0, fm.THETA] > 0 and made.personal[1, fm.THETA] == 0
    teach(made, 1, [1])
    assert made.user_stats[["samples", "retrainings"]].tolist() == [(0, 1), (0, 1)]


def test_retraining_is_ftrl_over_that_users_own_samples_in_order():
    made, rng = built(3, retrain_loss=0, retrain_samples=6), np.random.default_rng(1)
    samples = Samples(np.arange(12) % 2, rng.normal(size=(12, 3)), rng.random(12) < 0.5)
    s, pooled, own, slope = settings_of("clicks"), made.pooled[0].copy(), made.personal[1].copy(), np.empty(16)
    for user, x, label in zip(*samples, strict=True):
        shared = fm.logit(pooled[fm.THETA], x, slope)
        fm.update(pooled, slope, fm.sigmoid(shared) - label, fm.Ftrl(s.pooled_rate, s.smoothing, s.l1, s.l2))
        if user == 1:
            error = fm.sigmoid(shared + fm.logit(own[fm.THETA], x, slope)) - label
            fm.update(own, slope, error, fm.Ftrl(s.rate, s.smoothing, s.l1, s.l2))
    made.learn(samples)
    np.testing.assert_allclose([made.pooled[0], made.personal[1]], [pooled, own], atol=1e-12)


def test_samples_that_the_ring_has_overwritten_are_not_taken_for_anothers():
    made = built(retrain_loss=0, retrain_samples=10, pooled_rate=1e-9)
    teach(made, 0, [1] * 9)
    teach(made, 1, [0] * machines._RING)
    teach(made, 0, [1])
    assert made.personal[0, fm.N] == approx(0.5**2, abs=1e-3)


def test_each_user_learns_their_own_interaction_which_no_linear_or_pooled_model_can():
    rng = np.random.default_rng(0)
    user, x = rng.integers(2, size=4000), rng.choice([-1.0, 1.0], (4000, 2))
    samples = Samples(user, x, (x[:, 0] == x[:, 1]) == user)
    personal, pooled = built(2), built(2, personal=False)
    assert personal.learn(samples) < 0.4 < 0.68 < pooled.learn(samples)
    clicks = personal.logits(np.arange(2), np.array([[1.0, 1], [-1, -1], [1, -1], [-1, 1]]))[:2] > 0
    assert clicks.tolist() == [[False, False, True, True], [True, True, False, False]]
