"""The Gibbs sampler: each conditional against plain algebra, a planted tensor, and real ratings."""

from itertools import product

import numpy as np
import pytest
from pytest import approx

from cachebench_rpsa.tensor import priors
from cachebench_rpsa.tensor.conditionals import Entries, draw_chain, draw_rows
from cachebench_rpsa.tensor.gibbs import Sampler
from cachebench_rpsa.tensor.ratings import Ratings
from tests.plugins.rpsa.support import movielens_ratings, settings_of


def sampler(rank=None):
    s = settings_of("tensor")
    return Sampler(rank or s.rank, s.spread, s.time_spread, np.random.default_rng(0))


def rmse(errors):
    return np.sqrt(np.mean(np.square(errors)))


@pytest.mark.parametrize("chain", [False, True], ids=["rows", "chain"])
@pytest.mark.parametrize(("count", "rank"), [(1, 1), (2, 4), (150, 8)])
def test_each_row_is_drawn_from_its_conditional(count, rank, chain):
    rng, alpha = np.random.default_rng(0), 1.7
    start = np.append(0, ((np.arange(count) + 3) % 5).cumsum())
    others = rng.integers(6, size=(2, start[-1]), dtype=np.int32)
    entries = Entries(start, *others, rng.normal(size=start[-1]))
    (first, second), (rows, noise) = rng.normal(size=(2, 6, rank)), rng.normal(size=(2, count, rank))
    mean, precision = rng.normal(size=rank), np.cov(rng.normal(size=(rank, 20))).reshape(rank, rank)

    design, expected, squares = first[entries.first] * second[entries.second], rows.copy(), 0
    for row in range(count):
        q, r = design[start[row] : start[row + 1]], entries.value[start[row] : start[row + 1]]
        links = [expected[row - 1] if row else mean, *expected[row + 1 : row + 2]] if chain else [mean]
        posterior = len(links) * precision + alpha * q.T @ q
        expected[row] = np.linalg.solve(posterior, precision @ sum(links) + alpha * q.T @ r)
        expected[row] += np.linalg.solve(np.linalg.cholesky(posterior).T, noise[row])
        squares += np.sum((r - q @ expected[row]) ** 2)
    if chain:
        assert draw_chain(entries, first, second, alpha, mean, precision, noise, rows) == approx(squares)
    else:
        rows = draw_rows(entries, first, second, alpha, mean, precision, noise)
    np.testing.assert_allclose(rows, expected, atol=1e-9)


ROWS = np.array([[2.0, 0], [3, 1], [1, -1], [2, 2], [4, 1], [0, -3]])


@pytest.mark.parametrize(
    ("draw", "scatter", "centre", "beta"),
    [
        (priors.draw_for_rows, [[10 + 24 / 7, 10], [10, 16]], [12 / 7, 0], 7),
        (priors.draw_for_chain, [[26.5, 21.5], [21.5, 31.5]], [1.5, 0.5], 2),
    ],
    ids=["rows", "chain"],
)
def test_the_priors_have_the_normal_wishart_moments(draw, scatter, centre, beta):
    rng, inverse_scale, freedom = np.random.default_rng(0), np.array(scatter) + 0.5 * np.eye(2), 2 + 6
    means, precisions = map(np.array, zip(*(draw(ROWS, 0.5, rng) for _ in range(6000)), strict=True))
    np.testing.assert_allclose(precisions.mean(axis=0), freedom * np.linalg.inv(inverse_scale), rtol=0.03)
    np.testing.assert_allclose(means.mean(axis=0), centre, atol=0.06)
    np.testing.assert_allclose(np.cov(means.T), inverse_scale / (freedom - 3) / beta, rtol=0.1)


@pytest.mark.parametrize("noise_sd", [0.2, 0.6])
def test_a_planted_tensor_and_its_noise_are_recovered_with_calibrated_intervals(noise_sd):
    rng, shape, rank = np.random.default_rng(0), (120, 100, 12), 3
    user, item = (rng.normal(0, 0.8, (size, rank)) for size in shape[:2])
    time = 1 + rng.normal(0, 0.2, (shape[2], rank)).cumsum(axis=0)
    index = rng.integers(shape, size=(12_000, 3)).T
    truth = (user[index[0]] * item[index[1]] * time[index[2]]).sum(axis=1)
    value = truth + rng.normal(0, noise_sd, len(truth))

    chain = sampler(rank)
    chain.observe(*index[:, :8000], value[:8000])
    posterior = chain.sample(200, 400)
    draws = posterior.draws(*index[:, 8000:])
    assert rmse(draws.mean(axis=1) - truth[8000:]) < 0.4 * noise_sd
    assert np.mean(posterior.alpha**-0.5) == approx(noise_sd, rel=0.03)
    noisy = draws + rng.normal(size=draws.shape) / np.sqrt(posterior.alpha)
    for (samples, actual), level in product([(draws, truth), (noisy, value)], [0.5, 0.9]):
        low, high = np.quantile(samples, [0.5 - level / 2, 0.5 + level / 2], axis=1)
        assert np.mean((low < actual[8000:]) & (actual[8000:] < high)) == approx(level, abs=0.04)


def liked(rng, count):
    """Even users like even items and odd users odd ones, around a mean of 0.6."""
    user, item = rng.integers(30, size=(2, count))
    return user, item, 0.6 + np.where((user + item) % 2, -0.2, 0.2) + rng.normal(0, 0.03, count)


def test_a_refit_carries_on_from_the_last_one():
    user, item, rating = liked(np.random.default_rng(0), 2000)
    data = user, item, np.arange(2000) // 500, (rating - 0.6) / 0.2
    warm, cold = sampler(), sampler()
    warm.observe(*(column[user > 2][:1000] for column in data[:2]), data[2][:1000], data[3][user > 2][:1000])
    warm.sample(60, 1)
    errors = []
    for chain in (warm, cold):
        chain.observe(*data)
        errors.append(rmse(chain.sample(0, 1).draws(*data[:3])[:, 0] - data[3]))
    assert errors[0] < 0.25 < 0.5 < errors[1]


def test_cold_users_cold_items_and_future_periods():
    user, item, rating = liked(np.random.default_rng(0), 3000)
    chain = sampler()
    chain.observe(2 * user, item, np.arange(3000) // 1000, (rating - 0.6) / 0.2)
    posterior = chain.sample(40, 40)
    users, items = np.array([0, 2, 1, 999]), np.array([0, 1, 999])
    latest = posterior.latest(users, items)
    np.testing.assert_allclose(latest, [[1, -1, 0], [-1, 1, 0], [0, 0, 0], [0, 0, 0]], atol=0.2)
    assert latest[2] == approx(latest[3])
    for period in (2, 50):
        assert posterior.draws(users[:3], items, np.full(3, period)).mean(axis=1) == approx(latest.diagonal(), abs=1e-5)


def test_ratings_are_refitted_as_they_grow_and_follow_a_change_of_taste():
    rng = np.random.default_rng(0)
    noise_sd = []  # One is logged at each refit.
    ratings, both = Ratings(settings_of("tensor", window=3000), rng, lambda _, sd: noise_sd.append(sd)), np.arange(2)
    ratings.add(both, both, np.array([0.2, np.nan]))
    assert (ratings.predict(both, both) == 1).all()
    for _ in range(60):
        ratings.add(*liked(rng, 50))
    assert 15 < (refits := len(noise_sd)) < 25
    np.testing.assert_allclose(ratings.predict(both, both), [[0.8, 0.4], [0.4, 0.8], [0.6, 0.6]], atol=0.06)
    assert noise_sd[-1] == approx(0.03, rel=0.5)
    for _ in range(4):
        user, item, rating = liked(rng, 300)
        ratings.add(user, item, 1.2 - rating)
    assert len(noise_sd) == refits + 4
    np.testing.assert_allclose(ratings.predict(both, both)[:2], [[0.4, 0.8], [0.8, 0.4]], atol=0.06)


def bias_model(user, item, value, train, user_penalty, item_penalty):
    """Ridge regression on a bias for each user and each item, by alternating least squares."""
    users, items = np.zeros(user.max() + 1), np.zeros(item.max() + 1)
    u, i, r = user[train], item[train], value[train]
    for _ in range(20):
        items = np.bincount(i, r - users[u], len(items)) / (item_penalty + np.bincount(i, minlength=len(items)))
        users = np.bincount(u, r - items[i], len(users)) / (user_penalty + np.bincount(u, minlength=len(users)))
    return users[user] + items[item]


def test_on_movielens_the_tensor_beats_a_tuned_bias_model(data):
    user, item, period, stars = movielens_ratings(data)
    train = np.random.default_rng(0).permutation(len(stars)) < 0.8 * len(stars)
    mean, sd, test = stars[train].mean(), stars[train].std(), ~train
    value = (stars - mean) / sd

    def error(predicted):
        return rmse(np.clip(mean + sd * predicted, 0.5, 5) - stars[test])

    # The bias model's penalties are chosen on the test ratings, which can only flatter it.
    grid = product([0.5, 1, 2, 4, 8, 16], [1, 2, 3, 4, 6, 10])
    biases = min(error(bias_model(user, item, value, train, *penalties)[test]) for penalties in grid)
    chain = sampler()
    chain.observe(user[train], item[train], period[train], value[train])
    tensor = error(chain.sample(50, 150).draws(user[test], item[test], period[test]).mean(axis=1))
    print(f"RMSE: tensor {tensor:.4f}, biases {biases:.4f}")
    assert tensor < biases - 0.02
