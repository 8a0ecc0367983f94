"""A machine for each user, retrained when that user's mean loss reaches a threshold (steps S202 and S203).

One user has few samples, so their logit is added to that of a pooled machine, which learns from every sample at once.
"""

from typing import NamedTuple

import numpy as np

from cachebench.arrays import Array, grown, record
from cachebench.jit import allocating_kernel
from cachebench_rpsa.clicks import fm
from cachebench_rpsa.settings import ClickSettings

# Samples wait for their user's retraining in one ring buffer. A sample that is overwritten before then has trained only
# the pooled machine.
_RING = 1 << 16
_WAITING = record(pooled_logit=np.float64, previous=np.int64, label=np.bool_)
_USER_STATS = record(loss=np.float64, samples=np.int64, latest=np.int64, retrainings=np.int64)


class Samples(NamedTuple):
    user: Array
    x: Array
    """(samples, features)"""
    label: Array


class _Training(NamedTuple):
    pooled: fm.Ftrl
    personal: fm.Ftrl
    retrain_loss: float
    retrain_samples: int
    frozen: bool


class Machines:
    def __init__(self, settings: ClickSettings, features: int, rng: np.random.Generator, frozen: bool = False) -> None:
        """`frozen` stops only the pooled machine's learning, because users' machines are never saved."""
        s = self._settings = settings
        self._features, self._rng = features, rng
        pooled, personal = (fm.Ftrl(rate, s.smoothing, s.l1, s.l2) for rate in (s.pooled_rate, s.rate))
        self._training = _Training(
            pooled, personal, s.retrain_loss if s.personal else np.inf, s.retrain_samples, frozen
        )
        self.pooled = fm.new_machines(1, features, s.rank, s.start_sd, pooled, rng)
        self.personal, self.user_stats = self.pooled[:0], np.zeros(0, _USER_STATS)
        self._waiting, self._waiting_x = np.zeros(_RING, _WAITING), np.zeros((_RING, features))
        self._users = self._samples = 0

    def reserve(self, users: int) -> None:
        if users > self._users:
            s, ftrl = self._settings, self._training.personal
            self.personal, self.user_stats = grown(self.personal, users), grown(self.user_stats, users)
            new = fm.new_machines(users - self._users, self._features, s.rank, s.start_sd * s.personal, ftrl, self._rng)
            self.personal[self._users : users], self._users = new, users

    def learn(self, samples: Samples) -> float:
        """Returns the mean loss, with each sample predicted before it is learned from."""
        samples = Samples(samples.user.astype(np.int64), np.ascontiguousarray(samples.x, np.float64), samples.label)
        first, self._samples = self._samples, self._samples + len(samples.label)
        stores = self.pooled[0], self.personal, self.user_stats, self._waiting, self._waiting_x
        return _learn(self._training, samples, first, *stores) / len(samples.label)

    def logits(self, users: Array, x: Array) -> Array:
        """Returns (users + 1, items). The last row is the pooled machine's alone, for unknown users."""
        logits = fm.logits(np.concatenate([self.personal[users, fm.THETA], self.pooled[:, fm.THETA]]), x)
        logits[:-1] += logits[-1]
        return logits


@allocating_kernel
def _learn(
    training: _Training,
    samples: Samples,
    first: int,
    pooled: Array,
    personal: Array,
    user_stats: Array,
    waiting: Array,
    waiting_x: Array,
) -> float:
    derivative, due, total = np.empty(pooled.shape[1]), np.empty(_RING, np.int64), 0.0
    for k, user in enumerate(samples.user):
        x, label, number = samples.x[k], samples.label[k], first + k
        shared = fm.logit(pooled[fm.THETA], x, derivative)
        if not training.frozen:
            fm.update(pooled, derivative, fm.sigmoid(shared) - label, training.pooled)

        machine, stats, entry = personal[user], user_stats[user], waiting[number % _RING]
        entry.pooled_logit, entry.label, entry.previous, stats.latest = shared, label, stats.latest, number
        for i in range(len(x)):
            waiting_x[number % _RING, i] = x[i]
        loss = fm.logistic_loss(shared + fm.logit(machine[fm.THETA], x, derivative), label)
        total += loss
        stats.loss += loss
        stats.samples += 1
        if stats.samples < training.retrain_samples or stats.loss / stats.samples < training.retrain_loss:
            continue

        count, at = 0, number
        while count < stats.samples and at > number - _RING:
            due[count], at = at % _RING, waiting[at % _RING].previous
            count += 1
        for at in due[:count][::-1]:
            logit = waiting[at].pooled_logit + fm.logit(machine[fm.THETA], waiting_x[at], derivative)
            fm.update(machine, derivative, fm.sigmoid(logit) - waiting[at].label, training.personal)
        stats.loss, stats.samples = 0.0, 0
        stats.retrainings += 1
    return total
