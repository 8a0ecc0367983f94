"""Random replacement: every resident is equally likely to be the victim, whatever its size, age or use.

A draw by position would need an array for each cache. Instead each item gets an exponential lifetime, on a clock that
jumps to each death. Such lifetimes have no memory, so the next to end is uniform over the residents every time.

The clock never runs back, so the deaths wait in a radix heap (Ahuja, Mehlhorn, Orlin and Tarjan, 1990): each is filed
by the first digit in which its bits differ from the clock's, and moves only a few times.
"""

import math

import numpy as np

from cachebench import hashing
from cachebench.jit import as_index, leading_zeros, trailing_zeros
from cachebench.updaters import NO_ROW, Array, CompiledUpdater, Event, Record, checked, lists, record

_DIGIT_BITS, _LEVELS = 6, 11


@checked
def _place(cache: Record, death: int) -> tuple[int, int]:
    """The level and the digit of a time, given as its bits, which sort as positive floats do."""
    level = as_index(63 - leading_zeros(death ^ cache.now | 1)) // _DIGIT_BITS
    return level, death >> level * _DIGIT_BITS & (1 << _DIGIT_BITS) - 1


@checked
def _file(cache: Record, rows: Array, row: int, files: Array) -> None:
    level, digit = _place(cache, rows[row].death)
    cache.levels |= 1 << level
    cache.digits[level] |= 1 << digit
    lists.append(files[as_index(level << _DIGIT_BITS | digit)], rows, row)


@checked
def _close(cache: Record, level: int, digit: int) -> None:
    cache.digits[level] &= ~(1 << digit)
    cache.levels &= ~((cache.digits[level] == 0) << level)


@checked
def _draw(cache: Record) -> None:
    """One insertion early, so that nothing waits for the logarithm."""
    cache.draws += 1
    cache.lifetime = -math.log(hashing.uniform(hashing.mix(cache.seed, cache.draws)))


class Random(CompiledUpdater):
    row_type = record(death=np.int64, **lists.LINKS)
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
    def evict(cache: Record, rows: Array, row: int, event: Event, files: Array) -> int:
        while True:
            level = trailing_zeros(cache.levels)
            digit = trailing_zeros(cache.digits[level])
            soonest = files[as_index(level << _DIGIT_BITS | digit)]
            first, last = as_index(soonest.oldest), as_index(soonest.newest)
            soonest.oldest = soonest.newest = NO_ROW
            _close(cache, level, digit)
            # A row dies if it is alone here, or the first of equals. Else the clock goes to where the file begins.
            dies, shift = first == last or level == 0, level * _DIGIT_BITS
            cache.now = rows[first].death if dies else rows[first].death >> shift << shift
            other = as_index(rows[first].newer) if dies else first
            while other:
                moved, other = other, as_index(rows[other].newer)
                _file(cache, rows, moved, files)
            if dies:
                return first

    @staticmethod
    def insert(cache: Record, rows: Array, row: int, event: Event, files: Array) -> None:
        rows[row].death = np.float64(np.int64(cache.now).view(np.float64) + cache.lifetime).view(np.int64)
        _file(cache, rows, row, files)
        _draw(cache)

    @staticmethod
    def remove(cache: Record, rows: Array, row: int, event: Event, files: Array) -> None:
        level, digit = _place(cache, rows[row].death)
        lists.unlink(files[level << _DIGIT_BITS | digit], rows, row)
        if not files[level << _DIGIT_BITS | digit].oldest:
            _close(cache, level, digit)
