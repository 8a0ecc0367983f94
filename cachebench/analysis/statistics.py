"""Means over seeds, with Student's t intervals, and differences paired by seed."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache

LEVEL = 0.95
# Sums of the same terms in another order differ by less than this share.
_ROUNDING = 1e-11


@dataclass(frozen=True)
class Estimate:
    mean: float
    half_width: float | None
    """Of the 95% interval. None for a single value."""
    count: int
    exact: bool
    """No seed could change the value."""

    @property
    def low(self) -> float | None:
        return None if self.half_width is None else self.mean - self.half_width

    @property
    def high(self) -> float | None:
        return None if self.half_width is None else self.mean + self.half_width

    @property
    def sign(self) -> int | None:
        """1 or -1 if clearly above or below zero, else 0. None for one draw of a random value, which shows neither."""
        if self.half_width is None and not self.exact:
            return None
        return 0 if abs(self.mean) <= (self.half_width or 0) else 1 if self.mean > 0 else -1


@dataclass(frozen=True)
class Sample:
    """A number for each seed. An exact sample has one, which stands for every seed."""

    by_seed: Mapping[int, float]
    exact: bool = False

    @classmethod
    def constant(cls, value: float) -> "Sample":
        return cls({0: value}, exact=True)

    def at(self, seed: int) -> float:
        return next(iter(self.by_seed.values())) if self.exact else self.by_seed[seed]

    def estimate(self) -> Estimate:
        values, count = self.by_seed.values(), len(self.by_seed)
        mean = math.fsum(values) / count
        if count == 1:
            return Estimate(mean, None, 1, self.exact)
        variance = math.fsum((value - mean) ** 2 for value in values) / (count - 1)
        return Estimate(mean, _critical_t(count - 1) * math.sqrt(variance / count), count, exact=False)

    def minus(self, other: "Sample") -> "Sample | None":
        """Over the seeds that both have. None if there are none."""
        seeds = [seed for seed in (other if self.exact else self).by_seed if other.exact or seed in other.by_seed]
        differences = {seed: _difference(self.at(seed), other.at(seed)) for seed in seeds}
        return Sample(differences, self.exact and other.exact) if seeds else None


def _difference(first: float, second: float) -> float:
    return 0.0 if math.isclose(first, second, rel_tol=_ROUNDING) else first - second


@cache
def _critical_t(freedom: int) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(freedom, (1 + LEVEL) / 2))
