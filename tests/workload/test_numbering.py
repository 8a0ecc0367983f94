import numpy as np
from hypothesis import given
from hypothesis import strategies as st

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
