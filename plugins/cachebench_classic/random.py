"""Random replacement: every resident is equally likely to be the victim, whatever its size, age or use.

A draw by position would need an array for each cache. Instead each item gets an exponential lifetime on a virtual
clock, and an eviction advances the clock to the earliest expiry. Exponential lifetimes are memoryless, so the victim is
uniform over the residents every time.

The clock never runs back, so the expiry times are kept in a radix heap (Ahuja, Mehlhorn, Orlin and Tarjan, 1990). Each
is in the bucket of the first digit in which its bits differ from the clock's, and moves only a few times.
"""

import math

import numpy as np

from cachebench import hashing
from cachebench.jit import as_index, leading_zeros, trailing_zeros
from cachebench.updaters import NO_ROW, Array, CompiledUpdater, Event, Record, checked, lists, record

_DIGIT_BITS, _LEVELS = 6, 11


@checked
def _bucket_of(cache: Record, expiry: int) -> tuple[int, int]:
    """The bucket of a time, as (level, digit). Times are the bits of positive floats, which sort as the floats do."""
    level = as_index(63 - leading_zeros(expiry ^ cache.now | 1)) // _DIGIT_BITS
    return level, expiry >> level * _DIGIT_BITS & (1 << _DIGIT_BITS) - 1


@checked
def _push(cache: Record, rows: Array, row: int, buckets: Array) -> None:
    level, digit = _bucket_of(cache, rows[row].expiry)
    cache.levels |= 1 << level
    cache.digits[level] |= 1 << digit
    lists.append(buckets[as_index(level << _DIGIT_BITS | digit)], rows, row)


@checked
def _mark_empty(cache: Record, level: int, digit: int) -> None:
    cache.digits[level] &= ~(1 << digit)
    cache.levels &= ~((cache.digits[level] == 0) << level)


@checked
def _draw(cache: Record) -> None:
    """Draws the next item's lifetime one insertion early, so that the CPU need not wait for the logarithm."""
    cache.draws += 1
    cache.lifetime = -math.log(hashing.uniform(hashing.mix(cache.seed, cache.draws)))


class Random(CompiledUpdater):
    row_type = record(expiry=np.int64, **lists.LINKS)
    cache_type = record(
        now=np.int64, levels=np.int64, digits=(np.int64, _LEVELS), seed=np.int64, draws=np.int64, lifetime=np.float64
    )
    table_type = lists.LIST

    def start(self, cache: Record, number: int) -> Array:
        cache.seed = self.setup.rng.integers(2**63)
        with np.errstate(over="ignore"):
            _draw(cache)
        return np.zeros(_LEVELS << _DIGIT_BITS, lists.LIST)

    @staticmethod
    def evict(cache: Record, rows: Array, row: int, event: Event, buckets: Array) -> int:
        while True:
            level = trailing_zeros(cache.levels)
            digit = trailing_zeros(cache.digits[level])
            earliest = buckets[as_index(level << _DIGIT_BITS | digit)]
            first, last = as_index(earliest.oldest), as_index(earliest.newest)
            earliest.oldest = earliest.newest = NO_ROW
            _mark_empty(cache, level, digit)
            # The first row is the victim if it is alone in its bucket, or at level 0, where all times are equal.
            # Otherwise the clock advances to the start of the bucket. The remaining rows are then redistributed.
            expires, shift = first == last or level == 0, level * _DIGIT_BITS
            cache.now = rows[first].expiry if expires else rows[first].expiry >> shift << shift
            other = as_index(rows[first].newer) if expires else first
            while other:
                moved, other = other, as_index(rows[other].newer)
                _push(cache, rows, moved, buckets)
            if expires:
                return first

    @staticmethod
    def insert(cache: Record, rows: Array, row: int, event: Event, buckets: Array) -> None:
        rows[row].expiry = np.float64(np.int64(cache.now).view(np.float64) + cache.lifetime).view(np.int64)
        _push(cache, rows, row, buckets)
        _draw(cache)

    @staticmethod
    def remove(cache: Record, rows: Array, row: int, event: Event, buckets: Array) -> None:
        level, digit = _bucket_of(cache, rows[row].expiry)
        lists.unlink(buckets[level << _DIGIT_BITS | digit], rows, row)
        if not buckets[level << _DIGIT_BITS | digit].oldest:
            _mark_empty(cache, level, digit)
