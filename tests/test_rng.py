import numpy as np
import pytest

from cachebench.rng import choose
from cachebench.workload.zipf import zipf_shares


@pytest.mark.parametrize("count", [0, 1, 7, 150_000])
@pytest.mark.parametrize(
    "shares",
    [np.ones(1), np.array([0, 0.5, 0, 0, 0.5, 0]), zipf_shares(5000, 0.8), zipf_shares(100_000, 10), np.full(8, 1 / 8)],
    ids=["one", "gaps", "zipf", "steep", "even"],
)
def test_choose_draws_what_numpy_does_and_leaves_the_stream_where_it_does(shares, count):
    ours, numpys = np.random.default_rng(5), np.random.default_rng(5)
    assert choose(ours, shares, count).tolist() == numpys.choice(len(shares), count, p=shares).tolist()
    assert ours.random() == numpys.random()


@pytest.mark.parametrize("shares", [[np.nan, np.nan], [1.5, -0.5]])
def test_choose_refuses_what_are_not_shares(shares):
    with pytest.raises(ValueError, match="negative or not numbers"):
        choose(np.random.default_rng(0), np.array(shares), 3)
