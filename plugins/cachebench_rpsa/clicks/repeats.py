"""Two models of repeat requests by one user for one item: the patent's decay, and the `returns` that we add."""

import numpy as np

from cachebench.arrays import Array

_AGES = 32
# The decay per request, so that the estimates rest on about the last 20,000 requests.
_KEEP = 1 - 1 / 20_000


class RepeatDecay:
    """Omega, the factor on a click probability for each earlier request by the same user for the same item.

    Unless it is fixed, it is the odds that a request is a repeat over the odds that a negative is, and at most 1.
    """

    def __init__(self, fixed: float | None) -> None:
        self._fixed, self.counts = fixed, np.zeros((2, 2))

    def learn(self, repeated: Array) -> None:
        """Counts a batch. `repeated` is (requests, 1 + negatives): whether each pair had been requested before."""
        self.counts *= _KEEP ** len(repeated)
        self.counts += [np.bincount(part.ravel(), minlength=2) for part in (repeated[:, 0], repeated[:, 1:])]

    @property
    def omega(self) -> float:
        if self._fixed is not None:
            return self._fixed
        (fresh, repeats), (fresh_negatives, repeated_negatives) = self.counts
        return min(1.0, float((repeats + 0.5) / (repeated_negatives * (fresh + 1) / (fresh_negatives + 1) + 1)))


class Returns:
    """The share of all requests that an already requested (user, item) pair gets beyond the click model's forecast.

    It is estimated for each octave of the pair's age, which is the number of requests since its last one.
    """

    def __init__(self) -> None:
        self.excess, self.exposure, self._pairs, self._expected = np.zeros((4, _AGES))

    def learn(self, requests: int, age: Array) -> None:
        """Counts a batch of `requests`. `age` has the age, at the last forecast, of each that was a repeat."""
        keep = _KEEP**requests
        self.excess = keep * self.excess + np.bincount(_octave(age), minlength=_AGES) - requests * self._expected
        self.exposure = keep * self.exposure + requests * self._pairs

    def forecast(self, age: Array, expected: Array) -> Array:
        """Returns each pair's extra share. `expected` is the share that the click model gives it."""
        octave = _octave(age)
        self._pairs[:], self._expected[:] = np.bincount(octave, minlength=_AGES), np.bincount(octave, expected, _AGES)
        shares: Array = (np.maximum(self.excess, 0) / (self.exposure + 100))[octave]
        return shares


def _octave(age: Array) -> Array:
    octave: Array = np.frexp((age >> 3).astype(np.float32))[1]
    return octave
