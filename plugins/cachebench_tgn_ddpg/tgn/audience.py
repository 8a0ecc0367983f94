"""The recent users, with each one's expected share of the next requests and each one's taste."""

import numpy as np

from cachebench.arrays import Array, grown, unit
from cachebench.sorting import distinct, positions
from cachebench.toolkit.history import HALF_LIVES, DecayedSums, Mixture

# The weight of one batch in `unknown_share`, and the factor by which a user's taste decays at each of their requests.
_STEP, _TASTE_MEMORY = 0.05, 0.98


class Audience:
    """The `most` users who requested last.

    Their shares are a learned mixture of decayed counts at several half-lives.
    """

    def __init__(self, most: int, features: int) -> None:
        self.most = most
        self._activity = DecayedSums()
        self._mixture = Mixture(len(HALF_LIVES))
        self._shares = np.zeros((0, len(HALF_LIVES)))
        self._taste = np.zeros((0, features), np.float32)
        self.users = np.zeros(0, np.int64)
        """The most recent requesters, in ascending order."""
        self.share = np.zeros(0)
        self.unknown_share = 0.5
        """The share of the requests that come from users outside `users`."""

    def position(self, user: Array) -> Array:
        """Each user's position in `users`, or -1."""
        return positions(self.users, user)

    def add(self, user: Array, clock: Array, item_features: Array) -> None:
        position = self.position(user)
        self.unknown_share += _STEP * ((position < 0).mean() - self.unknown_share)
        self._mixture.update(self._shares[position[position >= 0]])

        self._activity.reserve(user.max() + 1)
        self._activity.add(user, clock)
        self._taste = grown(self._taste, user.max() + 1)
        requesters, counts = np.unique(user, return_counts=True)
        self._taste[requesters] *= _TASTE_MEMORY ** counts[:, None]
        np.add.at(self._taste, user, item_features)

        users = distinct(self.users, requesters)
        self.users = np.sort(users[np.argsort(self._activity.stamp[users])[-self.most :]])
        activity = self._activity.read(self.users, clock[-1])
        self._shares = activity / activity.sum(axis=0)
        self.share = (1 - self.unknown_share) * self._shares @ self._mixture.weights

    def profiles(self, attributes: Array) -> Array:
        """Unit vectors of taste and static attributes, in which taste counts twice as much."""
        return unit(np.hstack([2 * unit(self._taste[self.users]), unit(attributes[self.users])]))
