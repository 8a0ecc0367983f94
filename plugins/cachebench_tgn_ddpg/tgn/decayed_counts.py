"""The plain alternative to the graph network, for `predictor.network=false`."""

import numpy as np

from cachebench.arrays import Array
from cachebench.sorting import positions
from cachebench.toolkit.history import HALF_LIVES, Mixture
from cachebench_tgn_ddpg.tgn.history import ItemHistory
from cachebench_tgn_ddpg.tgn.learner import Answer, Question


class DecayedCounts:
    """Answers as `Learner` does. Every group gets one mixture of the items' decayed shares and an even share."""

    def __init__(self) -> None:
        self._mixture = Mixture(len(HALF_LIVES) + 1)
        self._item, self._shares = np.zeros(0, np.int64), np.zeros((0, len(HALF_LIVES) + 1))

    def weights(self) -> dict[str, Array]:
        return {}

    def predict(self, question: Question, touched: Array, reset: Array, now_s: float) -> Answer:
        self._item = question.item
        self._shares = np.column_stack([question.shares, np.full(len(self._item), 1 / len(self._item))])
        choice = np.append(self._shares @ self._mixture.weights, 0).astype(np.float32)
        return Answer(np.tile(choice, (len(question.group), 1)), ItemHistory.mean_usage(question.history))

    def learn(self, group: Array, item: Array, usage: Array, popularity: Array) -> None:
        column = positions(self._item, item)
        self._mixture.update(self._shares[column[column >= 0]])
