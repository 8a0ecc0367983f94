"""Compares the linked lists with Python lists. They run uncompiled here, and compiled in the policies' tests."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from cachebench.updaters import NO_ROW, lists, record

ROWS = 6
rows_to_use, segments_to_use = st.integers(1, ROWS), st.integers(0, 2)


def zeroed(length, dtype):
    return np.zeros(length, dtype).view(np.recarray)


def assert_holds(queue, rows, model):
    chain = [NO_ROW, *model, NO_ROW]
    assert (queue.oldest, queue.newest) == (chain[1], chain[-2])
    assert [(rows[row].older, rows[row].newer) for row in model] == list(zip(chain, chain[2:], strict=False))
    assert not any(rows[NO_ROW].item()), "new rows are copied from this one"


@given(st.lists(st.tuples(st.sampled_from(["use", "use", "unlink", "pop"]), rows_to_use), min_size=20))
def test_a_list(steps):
    queue, rows, model = zeroed(1, lists.LIST)[0], zeroed(ROWS + 1, record(**lists.LINKS)), []
    for action, row in steps:
        if action == "pop":
            assert lists.pop_oldest(queue, rows) == (model.pop(0) if model else NO_ROW)
        elif row not in model:
            lists.append(queue, rows, row)
            model.append(row)
        elif action == "use":
            lists.renew(queue, rows, row)
            model.append(model.pop(model.index(row)))
        else:
            lists.unlink(queue, rows, row)
            model.remove(row)
        assert_holds(queue, rows, model)


actions = st.sampled_from(["use", "use", "leave", "move_oldest", "take_oldest"])


@given(st.lists(st.tuples(actions, rows_to_use, segments_to_use, segments_to_use), min_size=20))
def test_segments(steps):
    queues, rows, model = zeroed(1, lists.segments(3))[0], zeroed(ROWS + 1, record(**lists.SEGMENT_LINKS)), [[], [], []]
    for action, row, source, target in steps:
        home = next((segment for segment in model if row in segment), None)
        if action.endswith("oldest"):
            oldest = model[source].pop(0) if model[source] else NO_ROW
            if action == "take_oldest":
                assert lists.take_oldest(queues, rows, source) == oldest
            else:
                assert lists.move_oldest(queues, rows, source, target) == oldest
                model[target] += [oldest] if oldest else []
        elif home is None:
            lists.enter(queues, rows, row, target, 2**32 + row)
            model[target].append(row)
        elif action == "use":
            lists.move(queues, rows, row, target)
            model[target].append(home.pop(home.index(row)))
        else:
            lists.leave(queues, rows, row)
            home.remove(row)
        for number, segment in enumerate(model):
            assert_holds(queues[number], rows, segment)
            assert queues[number]["size"] == sum(2**32 + row for row in segment)
