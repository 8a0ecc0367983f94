"""Predicted ratings, from a tensor that is refitted on the ratings so far as they grow."""

from collections.abc import Callable

import numpy as np

from cachebench.arrays import Array, chunks, grown, record
from cachebench_rpsa.settings import TensorSettings
from cachebench_rpsa.tensor.gibbs import Posterior, Sampler

_RATING = record(user=np.int32, item=np.int32, value=np.float64)
_FEWEST = 64


class Ratings:
    """The rating model. A time period is a fixed number of ratings, so any request rate suits it and none is empty."""

    def __init__(self, settings: TensorSettings, rng: np.random.Generator, log: Callable[[str, float], None]) -> None:
        self._settings, self._sampler = settings, Sampler(settings.rank, settings.spread, settings.time_spread, rng)
        self._ratings, self._count, self._fitted, self._log = np.zeros(0, _RATING), 0, 0, log
        self._posterior: Posterior | None = None
        self._mean, self._sd, self._range = 1.0, 0.0, (0.0, 1.0)

    def add(self, user: Array, item: Array, rating: Array) -> None:
        """Adds ratings, skipping NaN, and refits the tensor when enough are new."""
        rated = ~np.isnan(rating)
        first, self._count = self._count, self._count + int(rated.sum())
        self._ratings = grown(self._ratings, self._count)
        new = self._ratings[first : self._count]
        new["user"], new["item"], new["value"] = user[rated], item[rated], rating[rated]
        s = self._settings
        if self._count - self._fitted >= max(_FEWEST, s.refit_growth * min(self._fitted, s.window)):
            self._refit()

    def _refit(self) -> None:
        s, first = self._settings, max(0, self._count - self._settings.window)
        user, item, value = (self._ratings[name][first : self._count] for name in ("user", "item", "value"))
        # In standard units, the priors mean the same on any rating scale.
        self._mean, self._sd = float(value.mean()), float(value.std())
        self._range = float(value.min()), float(value.max())
        period = np.arange(first, self._count) // s.period_ratings
        self._sampler.observe(user, item, period, (value - self._mean) / max(self._sd, 1e-9))
        self._posterior = self._sampler.sample(s.burn_in if self._posterior else s.first_burn_in, s.samples)
        self._fitted = self._count
        self._log("rating_noise", self._sd / np.sqrt(self._sampler.alpha))

    def predict(self, users: Array, items: Array) -> Array:
        """Returns (users + 1, items), with a last row for unknown users. Before any fit, all are the top rating."""
        if not self._posterior:
            return np.ones((len(users) + 1, len(items)), np.float32)
        ratings = self._posterior.latest(np.append(users, len(self._posterior.user)), items)
        for part in chunks(ratings.size):
            some = ratings.reshape(-1)[part]
            np.clip(self._mean + self._sd * some, *self._range, out=some)
        return ratings
