import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cachebench.workload import numbering
from cachebench.workload.numbering import number_ids


@given(
    st.lists(st.integers(0, 20), max_size=200),
    st.sampled_from([(np.int32, 0), (np.uint64, 0), (np.int8, -3), (np.int64, -1), (np.uint64, 2**64 - 21)]),
)
def test_ids_are_numbered_by_first_appearance(values, kind):
    values = [value + kind[1] for value in values]
    order = list(dict.fromkeys(values))
    numbers, distinct, first = number_ids(np.array(values, kind[0]))
    assert numbers.tolist() == [order.index(value) for value in values]
    assert (distinct.tolist(), first.tolist()) == (order, [values.index(value) for value in order])


@pytest.mark.parametrize("small_start", [0, 150_000])
def test_long_traces_whose_ids_stop_being_small_or_outgrow_the_table(small_start, monkeypatch):
    monkeypatch.setattr(numbering, "_MIN_BUCKETS", 1)
    rng = np.random.default_rng(0)
    ids = rng.integers(400_000, size=700_000)
    ids[small_start:] *= rng.choice([1, -(2**40) - 1], len(ids) - small_start)
    _, first, rank = np.unique(ids, return_index=True, return_inverse=True)
    numbers, distinct, found_first = number_ids(ids)
    assert np.array_equal(numbers, np.argsort(np.argsort(first))[rank])
    assert np.array_equal(found_first, np.sort(first))
    assert np.array_equal(distinct, ids[found_first])
