"""Step 2.1: groups of similar users in each cell. A group keeps its number, which is the key to its memory."""

import warnings

import numpy as np
from scipy.optimize import linear_sum_assignment
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from cachebench.arrays import Array, grown, unit
from cachebench_tgn_ddpg.settings import TgnSettings

_SAMPLE = 256


def farthest_first(profiles: Array, count: int) -> list[int]:
    """Picks seeds for K-means: the least similar pair of users, then each time the user least similar to those chosen.

    Users with identical profiles are never both chosen.
    """
    # With many users, one of the pair is sought in an evenly spaced sample, so that the work stays linear.
    step = 1 + len(profiles) // _SAMPLE
    chosen = [step * int((profiles[::step] @ profiles.T).min(axis=1).argmin())]
    while len(chosen) < min(count, len(profiles)):
        nearest = (profiles[chosen] @ profiles.T).max(axis=0)
        nearest[chosen] = np.inf
        if nearest.min() > 1 - 1e-5:
            break
        chosen.append(int(nearest.argmin()))
    return chosen


class UserGroups:
    """The groups of all cells. Cell c has `per_cell` group numbers, starting at c * per_cell.

    A cell's first number is for unknown users, who have no history.
    """

    def __init__(self, settings: TgnSettings, cells: int, features: int) -> None:
        self._settings = settings
        self.per_cell = 2 * settings.group_count + 1
        self.centres = np.zeros((cells * self.per_cell, features), np.float32)
        self._open = np.zeros(len(self.centres), bool)
        self._group = np.zeros(0, np.int64)
        self._next_regroup = 0

    def __len__(self) -> int:
        return len(self.centres)

    def assign(self, user: Array, profiles: Array, cell: Array, clock: int) -> tuple[Array, Array]:
        """Each user's group in the given cell, and the groups that have just been opened."""
        s, was_open = self._settings, self._open.copy()
        self._group = grown(self._group, user.max() + 1, -1)
        group = self._group[user]
        arriving = (group // self.per_cell != cell) | ~self._open[group]
        group[arriving] = cell[arriving] * self.per_cell
        if s.groups and clock >= self._next_regroup:
            # The first groups are formed from few users, so they are soon formed again.
            self._next_regroup = clock + min(s.regroup_requests, clock)
            self._group[:] = -1
            for one in np.unique(cell):
                group[cell == one] = self._cluster(one, profiles[cell == one])
        elif s.groups:
            for one in np.unique(cell[arriving]):
                joining = arriving & (cell == one)
                group[joining] = self._join(one, profiles[joining])
        self._group[user] = group
        return group, np.flatnonzero(self._open & ~was_open)

    def _numbers(self, cell: int) -> Array:
        return cell * self.per_cell + np.arange(1, self.per_cell)

    def _cluster(self, cell: int, profiles: Array) -> Array:
        seeds = profiles[farthest_first(profiles, self._settings.group_count)]
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            means = KMeans(len(seeds), init=seeds, n_init=1, max_iter=10, random_state=0).fit(profiles)
        centres, numbers = unit(means.cluster_centers_), self._numbers(cell)
        similarity = np.where(self._open[numbers], centres @ self.centres[numbers].T, -1)
        taken = numbers[linear_sum_assignment(similarity, maximize=True)[1]]
        self._open[numbers], self._open[taken], self.centres[taken] = False, True, centres
        groups: Array = taken[means.labels_]
        return groups

    def _join(self, cell: int, profiles: Array) -> Array:
        numbers = self._numbers(cell)
        while True:
            similarity = np.where(self._open[numbers], profiles @ self.centres[numbers].T, -2)
            # A profile of zeros carries no information, so it never opens a new group.
            fit = np.where(profiles.any(axis=1), similarity.max(axis=1), np.inf)
            free = numbers[~self._open[numbers]]
            if not self._settings.new_groups or not len(free) or fit.min() >= self._settings.join_similarity - 1e-5:
                return np.where(self._open[numbers].any(), numbers[similarity.argmax(axis=1)], cell * self.per_cell)
            self._open[free[0]], self.centres[free[0]] = True, profiles[fit.argmin()]
