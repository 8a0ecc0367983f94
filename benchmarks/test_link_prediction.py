"""The average precision of the policy's TGN on JODIE's Wikipedia edits, beside pair recency.

The protocol is that of the TGN paper: 70/15/15 by time, batches of 200, and one random item as each edge's negative.
The epoch is chosen on the validation part.
"""

import copy

import numpy as np
from sklearn.metrics import average_precision_score
from threadpoolctl import threadpool_limits

from benchmarks.links import BATCH, Ours, built, read_edits, replay

EPOCHS = 4


def precision(scores):
    return average_precision_score(np.repeat([1, 0], scores.shape[1]), scores.ravel())


def pair_recency(edits, other, first, delay):
    """Minus the time since the pair last met. Like the network, it does not see its own batch of `delay` events."""
    (user, item, time_s), met = edits, {}
    scores = np.zeros((2, len(user)))
    for start in range(first % delay - delay, len(user), delay):
        batch = range(max(start, 0), min(start + delay, len(user)))
        for k in batch:
            scores[:, k] = [met.get((user[k], one), -1e9) - time_s[k] for one in (item[k], other[k])]
        met |= {(user[k], item[k]): time_s[k] for k in batch}
    return scores[:, first:]


def test_average_precision(benchmark):
    edits = read_edits()
    count, items, rng = len(edits[0]), edits[1].max() + 1, np.random.default_rng(0)
    validation, test, other = int(0.7 * count), int(0.85 * count), rng.integers(items, size=count)

    def train_and_test():
        (model, optimiser), best = built(Ours, edits), (0, None)
        for _ in range(EPOCHS):
            model.restart()
            replay(model, edits, rng.integers(items, size=count), 0, validation, optimiser)
            if (found := precision(replay(model, edits, other, validation, test))) > best[0]:
                best = found, copy.deepcopy(model)
        return best[0], precision(replay(best[1], edits, other, test, count))

    with threadpool_limits(1):
        on_validation, on_test = benchmark.pedantic(train_and_test, rounds=1)
    benchmark.extra_info.update(
        validation=on_validation,
        test=on_test,
        pair_recency=precision(pair_recency(edits, other, test, BATCH)),
        pair_recency_unbatched=precision(pair_recency(edits, other, test, 1)),
    )
    print(benchmark.extra_info)
    assert on_test >= 0.96
