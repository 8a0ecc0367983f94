"""One factorisation machine (Rendle, 2010), and its update by FTRL-Proximal (McMahan and others, 2013).

For D features its parameters are one vector: the bias, D linear weights, and then D latent values for each dimension.
"""

import math
from typing import NamedTuple

import numpy as np

from cachebench.arrays import Array
from cachebench.jit import inline, kernel

THETA, Z, N = range(3)
"""The rows of a machine: its parameters, and FTRL's two sums for each."""


class Ftrl(NamedTuple):
    alpha: float
    beta: float
    l1: float
    l2: float


def new_machines(count: int, features: int, rank: int, start_sd: float, ftrl: Ftrl, rng: np.random.Generator) -> Array:
    """Creates `count` machines. Latent vectors start at random, since zero has no gradient.

    FTRL recomputes each parameter from `Z`, so `Z` is set to the value that gives that start.
    """
    machines = np.zeros((count, 3, 1 + features * (1 + rank)))
    theta = machines[:, THETA]
    theta[:, 1 + features :] = rng.normal(0, start_sd, (count, features * rank))
    machines[:, Z] = -theta * (ftrl.beta / ftrl.alpha + ftrl.l2) - np.sign(theta) * ftrl.l1
    return machines


@inline
def logit(theta: Array, x: Array, derivative: Array) -> float:
    """Returns the logit for features `x`, and writes its derivative by each parameter to `derivative`."""
    features, total = len(x), theta[0]
    derivative[0] = 1
    for i in range(features):
        total += theta[1 + i] * x[i]
        derivative[1 + i] = x[i]
    for first in range(1 + features, len(theta), max(features, 1)):
        summed = squares = 0.0
        for i in range(features):
            summed += theta[first + i] * x[i]
            squares += (theta[first + i] * x[i]) ** 2
        total += (summed**2 - squares) / 2
        for i in range(features):
            derivative[first + i] = x[i] * (summed - theta[first + i] * x[i])
    return float(total)


def logits(theta: Array, x: Array) -> Array:
    """Returns `logit` for every (machine, item) pair, by matrix products in single precision."""
    theta, columns, features = theta.astype(np.float32), x.T.astype(np.float32), x.shape[1]
    latent = theta[:, 1 + features :]
    latent = latent.reshape(len(theta), latent.shape[1] // max(features, 1), features)
    total: Array = theta[:, 1 : 1 + features] @ columns
    total += theta[:, :1]
    term = (np.square(latent).sum(axis=1) / 2) @ columns**2
    total -= term
    for vectors in latent.swapaxes(0, 1) * np.float32(math.sqrt(0.5)):
        _add_squares(total.ravel(), np.matmul(vectors, columns, out=term).ravel())
    return total


@kernel
def _add_squares(total: Array, values: Array) -> None:
    for k in range(len(total)):
        total[k] += values[k] * values[k]


@inline
def update(machine: Array, derivative: Array, error: float, ftrl: Ftrl) -> None:
    """Takes one FTRL step. For the logistic loss, `error` is the probability minus the label."""
    for k in range(len(derivative)):
        gradient, n = error * derivative[k], machine[N, k]
        root = math.sqrt(n + gradient**2)
        z = machine[Z, k] + gradient - (root - math.sqrt(n)) / ftrl.alpha * machine[THETA, k]
        machine[Z, k], machine[N, k] = z, n + gradient**2
        shrunk = z - min(max(z, -ftrl.l1), ftrl.l1)
        machine[THETA, k] = -shrunk / ((ftrl.beta + root) / ftrl.alpha + ftrl.l2)


@inline
def sigmoid(value: float) -> float:
    return 1 / (1 + math.exp(min(-value, 700.0)))


@inline
def logistic_loss(value: float, label: bool) -> float:
    wrong = -value if label else value
    return max(wrong, 0.0) + math.log1p(math.exp(-abs(wrong)))
