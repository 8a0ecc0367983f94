"""A Gibbs sampler for r ~ N(sum_d user_d * item_d * time_d, 1 / alpha), with a random walk over the time rows.

The model is Bayesian probabilistic tensor factorisation (Xiong, Chen, Huang, Schneider and Carbonell, 2010).
"""

from dataclasses import dataclass

import numpy as np

from cachebench.arrays import Array
from cachebench.sorting import Ranks, order_by
from cachebench_rpsa.tensor import priors
from cachebench_rpsa.tensor.conditionals import Entries, draw_chain, draw_rows

_START_SD = 0.1


@dataclass(frozen=True)
class Posterior:
    """Samples of the factors. The last row of `user` and of `item` is their prior mean, for anyone with no entries."""

    user: Array
    """(users + 1, samples, rank), and likewise `item` and `time`, which has no extra row."""
    item: Array
    time: Array
    alpha: Array
    """(samples,): the precision of the noise."""

    def draws(self, user: Array, item: Array, time: Array) -> Array:
        """(entries, samples): each sample's value for these entries. A future time takes the last row."""
        rows = _rows(self.user, user), _rows(self.item, item), _rows(self.time, time)
        draws: Array = np.einsum("nsd,nsd,nsd->ns", *rows)
        return draws

    def latest(self, user: Array, item: Array) -> Array:
        """(users, items): the mean over the samples, at the last time or any later one."""
        width = self.time[0].size
        left = (_rows(self.user, user) * self.time[-1]).reshape(-1, width) / len(self.alpha)
        means: Array = left @ _rows(self.item, item).reshape(-1, width).T
        return means


def _rows(factors: Array, number: Array) -> Array:
    return factors.take(np.minimum(number, len(factors) - 1), axis=0)


class Sampler:
    """A Markov chain that is warm-started: after `observe` gives it new data, it continues from its last state."""

    def __init__(self, rank: int, spread: float, time_spread: float, rng: np.random.Generator) -> None:
        self._rank, self._spread, self._time_spread, self._rng = rank, spread, time_spread, rng
        self._numbers = [np.zeros(0, np.int64)] * 3
        self._factors = [np.zeros((0, rank))] * 3
        self._means = [np.zeros(rank)] * 2
        self._entries: list[Entries] = []
        self.alpha = 1.0

    def observe(self, user: Array, item: Array, time: Array, value: Array) -> None:
        """Replaces the data. Users and items with no entries are left out of the chain, which integrates them out."""
        users, items = Ranks(user), Ranks(item)
        numbers = [users.values, items.values, np.arange(time.min(), time.max() + 1)]
        index = [users.of(user), items.of(item), time - time.min()]
        self._factors = [self._carried_over(mode, numbers[mode]) for mode in range(3)]
        self._numbers, self._entries = numbers, []
        for mode in range(3):
            order = order_by(index[mode])
            start = np.append(0, np.bincount(index[mode]).cumsum())
            first, second = (index[(mode + step) % 3][order].astype(np.int32) for step in (1, 2))
            self._entries.append(Entries(start, first, second, value[order].astype(np.float64)))

    def _carried_over(self, mode: int, numbers: Array) -> Array:
        old, shape = self._factors[mode], (len(numbers), self._rank)
        if mode < 2:
            rows = self._means[mode] + _START_SD * self._rng.standard_normal(shape)
        else:
            rows = np.ones(shape) * (old[-1] if len(old) else 1)
        _, now, before = np.intersect1d(numbers, self._numbers[mode], assume_unique=True, return_indices=True)
        rows[now] = old[before]
        return rows

    def sweep(self) -> None:
        factors, entries, rng = self._factors, self._entries, self._rng
        for mode in range(2):
            prior = priors.draw_for_rows(factors[mode], self._spread, rng)
            others, noise = (factors[mode + 1], factors[(mode + 2) % 3]), rng.standard_normal(factors[mode].shape)
            factors[mode], self._means[mode] = draw_rows(entries[mode], *others, self.alpha, *prior, noise), prior.mean
        prior, noise = priors.draw_for_chain(factors[2], self._time_spread, rng), rng.standard_normal(factors[2].shape)
        squares = draw_chain(entries[2], factors[0], factors[1], self.alpha, *prior, noise, factors[2])
        self.alpha = rng.gamma((1 + len(entries[2].value)) / 2, 2 / (1 + squares))

    def sample(self, burn_in: int, samples: int) -> Posterior:
        for _ in range(burn_in):
            self.sweep()
        sizes = [numbers[-1] + 1 + (mode < 2) for mode, numbers in enumerate(self._numbers)]
        kept, alpha = [np.empty((size, samples, self._rank), np.float32) for size in sizes], np.empty(samples)
        for sample in range(samples):
            self.sweep()
            alpha[sample] = self.alpha
            for mode, cold in enumerate([*self._means, self._factors[2][0]]):
                kept[mode][:, sample] = cold
                kept[mode][self._numbers[mode], sample] = self._factors[mode]
        return Posterior(kept[0], kept[1], kept[2], alpha)
