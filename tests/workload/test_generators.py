import numpy as np
import pytest

from cachebench.config.compose import compose
from cachebench.config.registry import Registry
from cachebench.workload.generating import generate_trace
from cachebench.workload.ordering import in_time_order


def generated(seed=0, **overrides):
    return in_time_order(generate_trace(compose(overrides, Registry()).workload, seed))


@pytest.fixture(scope="module")
def topical():
    return generated()


def test_the_default_is_full_sized(topical):
    scenario = compose({}, Registry()).scenario
    assert (scenario.edges, scenario.vehicles) == (8, 200)
    assert (len(topical.item), len(topical.items.ids), len(np.unique(topical.user))) == (200_000, 5000, 300)
    assert set(np.unique(topical.rating)) == {1, 2, 3, 4, 5}
    assert topical.use_count.min() == 1 and topical.use_time_s.min() > 0


def test_items_are_published_rise_and_fade(topical):
    rates = topical.true_rates
    whole_life = (rates.published_s > 0) & (rates.published_s + 6 * rates.peak_s < topical.time_s[-1])
    age = ((topical.time_s - rates.published_s[topical.item]) / rates.peak_s[topical.item])[
        whole_life[topical.item] & (rates.peak_s[topical.item] > 300)
    ]
    young, prime, old = np.histogram(age, [0, 0.2, 0.9, 1.1, 4, 4.2])[0][::2]
    assert age.min() >= 0
    assert prime > 3 * young and prime > 3 * old


def test_the_true_rates_are_those_of_the_requests(topical):
    rates, start, stop = topical.true_rates, 3000.0, 3600.0
    first = sum(rates.at(time_s)[0] for time_s in np.arange(start + 0.5, stop))
    earlier = topical.time_s < stop
    item, since = topical.item[earlier], start - topical.time_s[earlier]
    returns = (rates.repeats(item, np.maximum(since, 0)) - rates.repeats(item, since + stop - start)) * 120
    expected = first + np.bincount(item, returns, len(first))
    seen = np.bincount(topical.item[earlier][since <= 0], minlength=len(first))
    busy = expected > 5
    assert seen.sum() == pytest.approx(expected.sum(), rel=0.025)
    assert ((seen - expected)[busy] ** 2 / expected[busy]).mean() == pytest.approx(1, abs=0.25)


def test_users_with_like_attributes_have_like_tastes_and_topics_show_in_features(topical):
    topic = topical.true_rates.topic
    taste = np.zeros((300, 20))
    np.add.at(taste, (topical.user, topic[topical.item]), 1)
    taste /= np.linalg.norm(taste, axis=1, keepdims=True)
    alike = topical.users.features @ topical.users.features.T > 0.8
    assert (taste @ taste.T)[alike].mean() > 2 * (taste @ taste.T)[~alike].mean()
    features, same = topical.items.features[:500], topic[:500] == topic[:500, None]
    assert (features @ features.T)[same].mean() > 0.9 > 0.1 > (features @ features.T)[~same].mean()


def test_zipf_follows_its_law():
    counts = np.bincount(generated(workload="zipf", zipf=1.2, items=50).item)
    assert np.polyfit(np.log(np.arange(1, 51)), np.log(counts), 1)[0] == pytest.approx(-1.2, abs=0.02)


@pytest.mark.parametrize("workload", ["topical", "zipf"])
def test_the_seed_decides_and_tiny_settings_work(workload):
    first, again, other = (generated(seed, workload=workload, requests=500).item for seed in (1, 1, 2))
    assert (first == again).all() and (first != other).any()
    assert generated(workload=workload, requests=1, items=1, users=1).item.tolist() == [0]
