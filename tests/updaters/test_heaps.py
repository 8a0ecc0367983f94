"""Compares the heaps with a linear search of a dict. They run uncompiled here, and compiled in the policies' tests."""

import numpy as np
import pytest

from cachebench.updaters import NO_ROW, heaps, record


@pytest.mark.parametrize("size", [2, 8, 60])
def test_a_heap(size):
    rng, model = np.random.default_rng(size), {}
    heap = np.zeros(1, heaps.HEAP).view(np.recarray)[0]
    rows = np.zeros(size + 1, record(**heaps.HEAP_LINKS)).view(np.recarray)
    for step in range(3000):
        # There are few distinct keys, so that ties are common.
        row, key = int(rng.integers(1, size + 1)), rng.choice([-np.inf, -1, 0, 1, 2, 3, np.inf])
        action = rng.choice(["set", "pop", "peek", "discard", "restore", "contest"], p=[0.5, *[0.1] * 5])
        lowest = min(model, key=model.get, default=NO_ROW)
        if action == "set":
            (heaps.update if row in model else heaps.push)(heap, rows, row, key)
            model[row] = key, step
        elif action == "peek":
            assert heaps.lowest(heap, rows) == lowest
        elif action == "pop":
            assert heaps.pop_lowest(heap, rows) == lowest
            model.pop(lowest, None)
        elif action == "contest" and row not in model:
            rows[row].key = key
            loser = lowest if lowest and model[lowest][0] <= key else row
            assert heaps.pop_unless_lower(heap, rows, row) == loser
            model.pop(loser, None)
        elif row in model:
            heaps.discard(heap, rows, row)
            if action == "restore":
                heaps.restore(heap, rows, row)
            else:
                del model[row]
    assert [heaps.pop_lowest(heap, rows) for _ in range(len(model) + 1)] == [*sorted(model, key=model.get), NO_ROW]
    assert not any(rows[NO_ROW].item()), "new rows are copied from this one"
