import numpy as np
import pytest
from safetensors.numpy import load_file
from sklearn.ensemble import HistGradientBoostingRegressor
from threadpoolctl import threadpool_limits

import cachebench
from cachebench import InputError
from cachebench.experiments.training.files import read_weights, save_weights
from cachebench_baselines.forest import Forest

SMALL = {"requests": 1500, "items": 150, "vehicles": 20, "pedestrians": 10, "edges": 2, "capacity": "5%"}


@pytest.mark.parametrize("policy", ["decay", "gbdt", "rpsa"])
def test_saved_weights_give_the_trained_run_again_and_more_training_changes_them(policy, tmp_path):
    once, twice = tmp_path / "once", tmp_path / "twice"
    trained = cachebench.run(policy, train_episodes=1, frozen=True, save_weights=once, **SMALL)
    assert cachebench.run(policy, weights=once, frozen=True, **SMALL).metrics == trained.metrics
    more = cachebench.run(policy, weights=once, train_episodes=1, frozen=True, save_weights=twice, **SMALL)
    assert more.metrics != trained.metrics
    before, after = load_file(once), load_file(twice)
    assert all(not np.array_equal(before[name], after[name]) for name in before if name != "predictor.trees.root")


def test_the_trees_are_those_that_scikit_learn_grows_on_its_own_bins():
    rng = np.random.default_rng(0)
    x, asked = (
        np.column_stack([rng.integers(5 * steps, size=3000) / steps, rng.exponential(size=(3000, 2)).round(4)])
        for steps in (4, 8)  # The second has values on the thresholds.
    )
    x[::2, 2] = 0
    y, weight = rng.poisson(x[:, 0] * x[:, 1] + x[:, 2]), rng.exponential(size=3000)
    with threadpool_limits(1):
        model = HistGradientBoostingRegressor(loss="poisson", max_iter=10).fit(x, y, weight)
        np.testing.assert_allclose(Forest.fitted(x, y, weight, max_iter=10).predict(asked), model.predict(asked), 1e-12)


def test_a_click_model_that_was_stored_without_age_bins_keeps_its_other_parameters(tmp_path):
    cachebench.run("rpsa", save_weights=tmp_path / "new", seed=1, **SMALL)
    stored = read_weights(tmp_path / "new")
    del stored.arrays["predictor"]["age_bins"]
    old = stored.arrays["predictor"]["pooled_machine"]
    assert old.shape == (1, 3, 1 + (16 + 7) * 5)  # The shape in format 1, for 16 features and rank 4.
    path, _ = save_weights(stored, tmp_path / "old")
    result = cachebench.run("rpsa", weights=path, frozen=True, **SMALL)
    assert "predictor 'fm_tensor': These parts are not in the weights, and started fresh: age_bins." in result.notes


def test_a_click_model_does_not_fit_items_with_other_features(tmp_path):
    cachebench.run("rpsa", save_weights=tmp_path / "w", seed=1, **SMALL)
    with pytest.raises(InputError, match="do not fit predictor 'fm_tensor': 'pooled_machine' has shape"):
        cachebench.run("rpsa", weights=tmp_path / "w", **SMALL, **{"workload.features": 3})


@pytest.mark.parametrize("settings", [{"policy": "rpsa_literal"}, {"policy": "rpsa", "scorer.clicks": False}])
def test_scores_that_are_not_request_counts_cannot_feed_a_placer(settings):
    with pytest.raises(InputError, match=r"placer 'greedy' .* not request counts"):
        cachebench.run(placer="greedy", **settings, **SMALL)
