"""The average precision of the policy's TGN on JODIE's Wikipedia edits, beside pair recency.

The protocol is that of the TGN paper: 70/15/15 by time, batches of 200, and one random item as each edge's negative.
The epoch is chosen on the validation part.
"""

import copy

import numpy as np
from sklearn.metrics import average_precision_score
from threadpoolctl import threadpool_limits

from benchmarks.link_prediction import BATCH, CachebenchTgn, build_model, read_edits, replay

EPOCHS = 4


def precision(scores):
    return average_precision_score(np.repeat([1, 0], scores.shape[1]), scores.ravel())


def pair_recency(edits, negative, first, batch_size):
    """Scores an edge by minus the time since its user last edited its item.

    Like the network, this baseline does not see the events of the current batch, whose size is `batch_size`.
    """
    (user, item, time_s), last_edit_s = edits, {}
    scores = np.zeros((2, len(user)))
    for start in range(first % batch_size - batch_size, len(user), batch_size):
        batch = range(max(start, 0), min(start + batch_size, len(user)))
        for k in batch:
            scores[:, k] = [last_edit_s.get((user[k], one), -1e9) - time_s[k] for one in (item[k], negative[k])]
        last_edit_s |= {(user[k], item[k]): time_s[k] for k in batch}
    return scores[:, first:]


def test_average_precision(benchmark):
    edits = read_edits()
    count, items, rng = len(edits[0]), edits[1].max() + 1, np.random.default_rng(0)
    validation, test, negative = int(0.7 * count), int(0.85 * count), rng.integers(items, size=count)

    def train_and_test():
        (model, optimiser), best = build_model(CachebenchTgn, edits), (0, None)
        for _ in range(EPOCHS):
            model.restart()
            replay(model, edits, rng.integers(items, size=count), 0, validation, optimiser)
            if (found := precision(replay(model, edits, negative, validation, test))) > best[0]:
                best = found, copy.deepcopy(model)
        return best[0], precision(replay(best[1], edits, negative, test, count))

    with threadpool_limits(1):
        on_validation, on_test = benchmark.pedantic(train_and_test, rounds=1)
    benchmark.extra_info.update(
        validation=on_validation,
        test=on_test,
        pair_recency=precision(pair_recency(edits, negative, test, BATCH)),
        pair_recency_unbatched=precision(pair_recency(edits, negative, test, 1)),
    )
    print(benchmark.extra_info)
    assert on_test >= 0.96
