"""What users have tended to request soon after each item."""

import numpy as np

from cachebench.arrays import Array, grown, pair_keys
from cachebench.sorting import distinct
from cachebench.stages import Observation
from cachebench.toolkit.history import LatestEvents
from cachebench_baselines.counts import ITEM_EVENT

# An item's followers are the same user's next _SPAN requests. The latest _DEPTH followers of each item are kept.
_SPAN, _DEPTH = 2, 48


class CoRequests:
    def __init__(self) -> None:
        self._followers = LatestEvents(_DEPTH, ITEM_EVENT)
        self._last = np.zeros((0, _SPAN), np.int64)

    def add(self, seen: Observation) -> None:
        self._followers.reserve(len(seen.items))
        self._last = grown(self._last, len(seen.users), -1)
        users = distinct(seen.requests.user)
        user = np.concatenate([np.repeat(users, _SPAN), seen.requests.user])
        order = np.argsort(user, kind="stable")
        # Each user's run of requests opens with the last ones from before this plan.
        item = np.concatenate([self._last[users].ravel(), seen.requests.item])[order]
        new = np.flatnonzero(order >= _SPAN * len(users))
        new = new[np.argsort(order[new])]
        before, after = item[new[:, None] - np.arange(1, _SPAN + 1)].ravel(), np.repeat(item[new], _SPAN)
        self._followers.add(before[before >= 0], after[before >= 0], np.zeros((before >= 0).sum(), ITEM_EVENT))
        self._last[users] = item[np.searchsorted(user[order], users, "right")[:, None] + np.arange(-_SPAN, 0)]

    def follow(self, cache: Array, item: Array, weight: Array) -> tuple[Array, Array]:
        """Returns the (cache, follower) keys of these recent items, which may repeat, and the evidence for each.

        Each recent item's `weight` is divided among its followers.
        """
        position, events = self._followers.of(item)
        evidence = weight / (np.bincount(position, minlength=len(item)) + _SPAN)
        return pair_keys(cache[position], events["other"]), evidence[position]
