"""Turns the network's answer about groups into shares of demand for cells and vehicles."""

import numpy as np

from cachebench.arrays import Array, pair_keys, split_keys
from cachebench.sorting import distinct, positions
from cachebench_tgn_ddpg.tgn.audience import Audience
from cachebench_tgn_ddpg.tgn.learner import Answer, Question

# A vehicle's forecast covers what it holds, and this many of its riders' group's favourites.
_FAVOURITES = 3


class Demand:
    """Every share is of all the requests in the next slot. `group` is that of each user in the audience."""

    def __init__(
        self, question: Question, answer: Answer, audience: Audience, group: Array, slots: int, cells: int
    ) -> None:
        self.item, self.group, self._share = question.item, question.group, audience.share
        self.choice = answer.choice
        """(groups, candidates + 1). The last column, for the column -1, is 0."""
        self.choice[:, -1] = 0
        self.decoded = np.exp(np.vstack([answer.decoded, np.zeros(3, np.float32)]))
        """(candidates + 1, 3): use time and use count over their means, and request count over popularity."""
        self._row = np.searchsorted(question.group, group)

        of_group = np.bincount(self._row, audience.share, len(question.group))
        of_group[question.group % slots == 0] += audience.strangers / cells
        in_cell = question.group // slots == np.arange(cells)[:, None]
        self.of_cell = in_cell @ of_group
        self.by_cell = (in_cell * of_group).astype(np.float32) @ self.choice[:, :-1]
        """(cells, candidates)"""
        self.overall = np.append(self.by_cell.sum(axis=0), np.float32(0)) * self.decoded[:, 2]
        """(candidates + 1,): by the decoder's count."""

    def column(self, item: Array) -> Array:
        """Among the candidates, or -1."""
        return positions(self.item, item)

    def favourites(self, cache: Array, row: Array) -> Array:
        """Keys of each of these caches with the favourite items of the group in that row."""
        count = min(_FAVOURITES, len(self.item))
        columns = np.argpartition(-self.choice[:, :-1], count - 1, axis=1)[row, :count]
        return pair_keys(cache[:, None], self.item[columns]).ravel()

    def by_vehicle(self, vehicle: Array, caches: int, wanted: Array) -> tuple[Array, Array]:
        """The sorted keys of (cache, item) pairs, with the `wanted` among them, and the share of each.

        `vehicle` is each user's cache, or -1.
        """
        riders = np.flatnonzero(vehicle >= 0)
        riders = riders[np.argsort(self._share[riders], kind="stable")]
        # The busiest rider's group stands for the whole vehicle.
        row, occupied = np.zeros(caches, np.int64), distinct(vehicle[riders])
        row[vehicle[riders]] = self._row[riders]
        keys = distinct(wanted, self.favourites(occupied, row[occupied]))
        cache, item = split_keys(keys)
        of_cache = np.bincount(vehicle[riders], self._share[riders], caches)
        return keys, of_cache[cache] * self.choice[row[cache], self.column(item)]
