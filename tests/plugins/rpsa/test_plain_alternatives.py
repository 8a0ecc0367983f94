"""What stands in for the machines and the tensor in the ablations."""

import numpy as np
from pytest import approx

import cachebench
from cachebench.workload.trace import Trace
from cachebench.workload.zipf import zipf_shares
from cachebench_rpsa.mean_ratings import MeanRatings


def test_mean_ratings_add_a_users_and_an_items_shrunk_offsets():
    ratings, both = MeanRatings(), np.arange(2)
    assert (ratings.predict(both, both) == 1).all()
    ratings.add(np.repeat([0, 1, 1], 5), np.repeat([0, 1, 0], 5), np.repeat([0.8, 0.4, np.nan], 5))
    expected = [[0.8, 0.6, 0.7], [0.6, 0.4, 0.5], [0.7, 0.5, 0.6]]  # Five ratings count as much as the prior.
    assert ratings.predict(both, np.arange(3)) == approx(np.array(expected))


def test_without_the_machines_and_the_tensor_it_still_finds_the_popular_items():
    rng, shares = np.random.default_rng(0), zipf_shares(300, 0.9)
    item = rng.choice(300, 8000, p=shares)
    trace = Trace(item, user=rng.integers(50, size=8000), rating=np.full(8000, 4.0), rating_top=5)
    plain = {"predictor.fm": False, "predictor.tensor.enabled": False}
    result = cachebench.run("rpsa", trace=trace, capacity=20, slot="5s", warmup="50%", **plain)
    assert result.metrics["hit_ratio"] == approx(shares[:20].sum(), abs=0.03)
    assert not result.logs.keys() & {"predictor.click_loss", "predictor.rating_noise"}
