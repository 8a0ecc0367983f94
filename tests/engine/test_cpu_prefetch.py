"""The CPU prefetcher watches the ends of an updater's first list, wherever that lies in the updater's record."""

import numpy as np
import pytest

from cachebench.arrays import record
from cachebench.engine.cpu_prefetch import list_ends
from cachebench.updaters import heaps, lists


@pytest.mark.parametrize("kind", [lists.LIST, lists.segments(3)])
def test_the_ends_follow_the_first_list(kind):
    states = np.zeros(2, record(count=np.int64, order=kind, other=lists.LIST)).view(np.recarray)
    ends = list_ends(states, 2)
    states["order"]["oldest"][1], states["order"]["newest"][1], states["other"]["oldest"] = 7, 9, 5
    assert (ends.oldest.tolist(), ends.newest.tolist()) == ([0, 7], [0, 9])


@pytest.mark.parametrize("states", [None, np.ones(2, record(heap=heaps.HEAP))])
def test_an_updater_with_no_list_has_no_ends(states):
    ends = list_ends(states, 2)
    assert ends.oldest.tolist() == ends.newest.tolist() == [0, 0]
