"""The plain alternative to the tensor, for `predictor.tensor.enabled=false`."""

import numpy as np

from cachebench.arrays import Array, grown

# Each mean starts from this many ratings at the overall mean.
_PRIOR_RATINGS = 5


class MeanRatings:
    """Predicts the overall mean, plus how far the user's mean and the item's mean each lie from that."""

    def __init__(self) -> None:
        self._by_user, self._by_item, self._overall = np.zeros((0, 2)), np.zeros((0, 2)), np.zeros(2)

    def add(self, user: Array, item: Array, rating: Array) -> None:
        """Adds ratings, skipping NaN, which means that a request has none."""
        rated = ~np.isnan(rating)
        sums = np.column_stack([rating[rated], np.ones(rated.sum())])
        self._reserve(user, item)
        np.add.at(self._by_user, user[rated], sums)
        np.add.at(self._by_item, item[rated], sums)
        self._overall += sums.sum(axis=0)

    def predict(self, users: Array, items: Array) -> Array:
        """Returns (users + 1, items), with a last row for unknown users. Before any rating, all are the top rating."""
        self._reserve(users, items)
        mean = self._overall[0] / self._overall[1] if self._overall[1] else 1.0
        of_user, of_item = (
            (total - mean * count) / (count + _PRIOR_RATINGS)
            for total, count in (self._by_user[users].T, self._by_item[items].T)
        )
        ratings: Array = np.add.outer(np.append(of_user, 0), mean + of_item, dtype=np.float32).clip(0, 1)
        return ratings

    def _reserve(self, user: Array, item: Array) -> None:
        self._by_user = grown(self._by_user, user.max(initial=-1) + 1)
        self._by_item = grown(self._by_item, item.max(initial=-1) + 1)
