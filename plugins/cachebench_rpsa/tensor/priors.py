"""Draws of a mode's mean and precision from their Normal-Wishart posteriors, with beta0 = 1 and nu0 = the rank."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from cachebench.arrays import Array


class Prior(NamedTuple):
    mean: Array
    precision: Array


def draw_for_rows(rows: Array, spread: float, rng: np.random.Generator) -> Prior:
    """Draws the prior of independent rows, whose mean has a hyperprior centred on 0. W0 is I / `spread`."""
    count, total = len(rows), np.ones(len(rows)) @ rows
    # The scatter about the rows' mean, plus the term for that mean's distance from 0.
    scatter = rows.T @ rows - np.outer(total, total) / (1 + count)
    return _draw(scatter, spread, count, total / (1 + count), 1 + count, rng)


def draw_for_chain(rows: Array, spread: float, rng: np.random.Generator) -> Prior:
    """Draws the prior of rows that are a random walk, whose start has a hyperprior centred on 1."""
    steps = np.diff(rows, axis=0)
    scatter = steps.T @ steps + np.outer(rows[0] - 1, rows[0] - 1) / 2
    return _draw(scatter, spread, len(rows), (rows[0] + 1) / 2, 2, rng)


def _draw(scatter: Array, spread: float, count: int, centre: Array, beta: float, rng: np.random.Generator) -> Prior:
    rank = len(centre)
    # Bartlett's decomposition: with W^-1 = L L', the precision is (L'^-1 A) (L'^-1 A)'.
    lower = np.linalg.cholesky(scatter + spread * np.eye(rank))
    bartlett = np.tril(rng.standard_normal((rank, rank)), -1)
    bartlett += np.diag(np.sqrt(rng.chisquare(rank + count - np.arange(rank))))
    root = solve_triangular(lower, bartlett, trans="T", lower=True, check_finite=False)
    noise = lower @ solve_triangular(bartlett, rng.standard_normal(rank), trans="T", lower=True, check_finite=False)
    return Prior(centre + noise / np.sqrt(beta), root @ root.T)
