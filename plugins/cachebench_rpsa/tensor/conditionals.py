"""The compiled part of a Gibbs sweep: each row of one mode, drawn from its Gaussian given the other two modes."""

import math
from typing import NamedTuple

import numpy as np

from cachebench.arrays import Array
from cachebench.jit import allocating_kernel, as_index, inline

# The rows of a block are factorised side by side, so that each step of Cholesky's method is a vector operation.
# Not a power of two, so that one row's numbers do not all compete for the same lines of the processor's cache.
_LANES = 80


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
    """Rows that are independent under the prior. `noise` is standard normal, with the shape of the result."""
    count, rank = noise.shape
    rows, pull = np.empty((count, rank)), precision @ mean
    design, gram = np.zeros((np.diff(entries.start).max(), _width(rank))), np.empty((_width(rank), _width(rank)))
    system = np.zeros((rank + 1, rank, _LANES))
    for begin in range(0, count, _LANES):
        lanes = min(_LANES, count - begin)
        for lane in range(lanes):
            lines = design[: _design(entries, begin + lane, first, second, design)]
            np.dot(lines.T, lines, gram)
            _set_up(system, lane, gram, alpha, precision, 1.0, pull)
        _draw(system, noise[begin : begin + lanes], rows[begin : begin + lanes])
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
    """Of a line of the design. Zeros pad it to a multiple of four, which BLAS multiplies faster."""
    return (rank + 4) // 4 * 4


@inline
def _design(entries: Entries, row: int, first: Array, second: Array, design: Array) -> int:
    """Writes a line for each of the row's entries: the product of its other two rows, then its value. Counts them."""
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
def _set_up(system: Array, lane: int, gram: Array, alpha: float, precision: Array, links: float, pull: Array) -> None:
    """The lower triangle of the posterior precision P, and below it b, where the posterior mean is P^-1 b."""
    rank = len(pull)
    for i in range(rank):
        for j in range(i + 1):
            system[i, j, lane] = links * precision[i, j] + alpha * gram[i, j]
        system[rank, i, lane] = pull[i] + alpha * gram[rank, i]


@inline
def _draw(system: Array, noise: Array, rows: Array) -> None:
    """With P = L L', each row becomes L'^-1 (L^-1 b + noise). The factorisation carries b along, which gives L^-1 b."""
    lanes, rank = rows.shape
    for j in range(rank):
        pivot = system[j, j]
        for i in range(j, rank + 1):
            cell = system[i, j]
            _subtract_dot(cell, system[i], system[j], j, lanes)
            for lane in range(lanes):
                cell[lane] = 1 / math.sqrt(cell[lane]) if i == j else cell[lane] * pivot[lane]
    for j in range(rank - 1, -1, -1):
        cell = system[rank, j]
        for i in range(j + 1, rank):
            for lane in range(lanes):
                cell[lane] -= system[i, j, lane] * system[rank, i, lane]
        for lane in range(lanes):
            rows[lane, j] = cell[lane] = (cell[lane] + noise[lane, j]) * system[j, j, lane]


@inline
def _subtract_dot(target: Array, a: Array, b: Array, length: int, lanes: int) -> None:
    """Three terms at a time, because loading and storing the target costs more than a product does."""
    for k in range(0, length - 2, 3):
        a0, a1, a2, b0, b1, b2 = a[k], a[k + 1], a[k + 2], b[k], b[k + 1], b[k + 2]
        for lane in range(lanes):
            target[lane] -= a0[lane] * b0[lane] + a1[lane] * b1[lane] + a2[lane] * b2[lane]
    for k in range(length - length % 3, length):
        a0, b0 = a[k], b[k]
        for lane in range(lanes):
            target[lane] -= a0[lane] * b0[lane]
