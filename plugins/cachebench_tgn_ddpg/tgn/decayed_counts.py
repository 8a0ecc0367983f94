"""The plain alternative to the graph network, for `predictor.network=false`."""

import numpy as np

from cachebench.arrays import Array
from cachebench.sorting import positions
from cachebench.toolkit.history import HALF_LIVES, Mixture
from cachebench_tgn_ddpg.tgn.history import ItemHistory
from cachebench_tgn_ddpg.tgn.learner import Prediction, Query


class DecayedCounts:
    """A stand-in for `Learner` that gives every group one mixture of the items' decayed shares and a uniform share."""

    def __init__(self) -> None:
        self._mixture = Mixture(len(HALF_LIVES) + 1)
        self._item, self._shares = np.zeros(0, np.int64), np.zeros((0, len(HALF_LIVES) + 1))

    def weights(self) -> dict[str, Array]:
        return {}

    def predict(self, query: Query, touched: Array, reset: Array, now_s: float) -> Prediction:
        self._item = query.item
        self._shares = np.column_stack([query.shares, np.full(len(self._item), 1 / len(self._item))])
        choice = np.append(self._shares @ self._mixture.weights, 0).astype(np.float32)
        return Prediction(np.tile(choice, (len(query.group), 1)), ItemHistory.mean_usage(query.history))

    def learn(self, group: Array, item: Array, usage: Array, popularity: Array) -> None:
        column = positions(self._item, item)
        self._mixture.update(self._shares[column[column >= 0]])
