"""The compiled part of a Gibbs sweep: each row of one mode, drawn from its Gaussian given the other two modes."""

import math
from typing import NamedTuple

import numpy as np

from cachebench.arrays import Array
from cachebench.jit import allocating_kernel, as_index, inline

# A batch of this many rows is factorised together, so that each step of Cholesky's method is a SIMD operation. It is
# not a power of two, so that one row's numbers do not all map to the same sets of the CPU cache.
_BATCH = 80


class Entries(NamedTuple):
    """The observed entries, grouped by their row in one mode. Row i has those from `start[i]` to `start[i + 1]`."""

    start: Array
    first: Array
    """The entry's row in the next mode, and `second` in the one after."""
    second: Array
    value: Array


@allocating_kernel
def draw_rows(
    entries: Entries, first: Array, second: Array, alpha: float, mean: Array, precision: Array, noise: Array
) -> Array:
    """Draws rows that are independent under the prior. `noise` is standard normal, with the shape of the result."""
    count, rank = noise.shape
    rows, prior_term = np.empty((count, rank)), precision @ mean
    design, gram = np.zeros((np.diff(entries.start).max(), _width(rank))), np.empty((_width(rank), _width(rank)))
    system = np.zeros((rank + 1, rank, _BATCH))
    for begin in range(0, count, _BATCH):
        size = min(_BATCH, count - begin)
        for member in range(size):
            lines = design[: _design(entries, begin + member, first, second, design)]
            np.dot(lines.T, lines, gram)
            _set_up(system, member, gram, alpha, precision, 1.0, prior_term)
        _draw(system, noise[begin : begin + size], rows[begin : begin + size])
    return rows


@allocating_kernel
def draw_chain(
    entries: Entries, first: Array, second: Array, alpha: float, mean: Array, step: Array, noise: Array, rows: Array
) -> float:
    """Redraws in place `rows` that are a random walk from `mean`, whose steps have the precision `step`.

    Returns the sum of squared residuals afterwards, which the Gram matrices give without another pass over the entries.
    """
    count, rank = rows.shape
    design = np.zeros((np.diff(entries.start).max(), _width(rank)))
    system, squares, line = np.zeros((rank + 1, rank, 1)), 0.0, np.full(_width(rank), -1.0)
    for row in range(count):
        before, last = rows[row - 1] if row else mean, row == count - 1
        lines = design[: _design(entries, row, first, second, design)]
        gram = lines.T @ lines
        _set_up(system, 0, gram, alpha, step, 1.0 if last else 2.0, step @ (before if last else before + rows[row + 1]))
        _draw(system, noise[row : row + 1], rows[row : row + 1])
        line[:rank] = rows[row]
        squares += line @ gram @ line
    return squares


@inline
def _width(rank: int) -> int:
    """The design matrix's width: rank + 1, padded with zeros to a multiple of four, which BLAS multiplies faster."""
    return (rank + 4) // 4 * 4


@inline
def _design(entries: Entries, row: int, first: Array, second: Array, design: Array) -> int:
    """Writes one row's design matrix, and returns its length.

    Each of the row's entries gives a line: the product of its factors in the other two modes, and then its value.
    """
    begin, count, rank = entries.start[row], entries.start[row + 1] - entries.start[row], first.shape[1]
    for k in range(count):
        at = as_index(begin + k)
        a, b = as_index(entries.first[at]), as_index(entries.second[at])
        left, right, line = first[a], second[b], design[k]
        for d in range(rank):
            line[d] = left[d] * right[d]
        line[rank] = entries.value[at]
    return int(count)


@inline
def _set_up(
    system: Array, member: int, gram: Array, alpha: float, precision: Array, neighbours: float, prior_term: Array
) -> None:
    """Writes the lower triangle of the posterior precision P, and below it b, where the posterior mean is P^-1 b."""
    rank = len(prior_term)
    for i in range(rank):
        for j in range(i + 1):
            system[i, j, member] = neighbours * precision[i, j] + alpha * gram[i, j]
        system[rank, i, member] = prior_term[i] + alpha * gram[rank, i]


@inline
def _draw(system: Array, noise: Array, rows: Array) -> None:
    """With P = L L', each row becomes L'^-1 (L^-1 b + noise). The factorisation carries b along, which gives L^-1 b."""
    size, rank = rows.shape
    for j in range(rank):
        pivot = system[j, j]
        for i in range(j, rank + 1):
            element = system[i, j]
            _subtract_dot(element, system[i], system[j], j, size)
            for member in range(size):
                element[member] = 1 / math.sqrt(element[member]) if i == j else element[member] * pivot[member]
    for j in range(rank - 1, -1, -1):
        element = system[rank, j]
        for i in range(j + 1, rank):
            for member in range(size):
                element[member] -= system[i, j, member] * system[rank, i, member]
        for member in range(size):
            rows[member, j] = element[member] = (element[member] + noise[member, j]) * system[j, j, member]


@inline
def _subtract_dot(target: Array, a: Array, b: Array, length: int, size: int) -> None:
    """Subtracts dot products, three terms at a time, since loading and storing the target costs more than a product."""
    for k in range(0, length - 2, 3):
        a0, a1, a2, b0, b1, b2 = a[k], a[k + 1], a[k + 2], b[k], b[k + 1], b[k + 2]
        for member in range(size):
            target[member] -= a0[member] * b0[member] + a1[member] * b1[member] + a2[member] * b2[member]
    for k in range(length - length % 3, length):
        a0, b0 = a[k], b[k]
        for member in range(size):
            target[member] -= a0[member] * b0[member]
