"""Seeded random streams. Each consumer has its own, so that one's draws never change another's."""

import zlib

import numpy as np

from cachebench.arrays import Array

_CHUNK = 1 << 16


def stream(seed: int, name: str) -> np.random.Generator:
    """The generator called `name` in the run with this seed."""
    return np.random.default_rng([seed, zlib.crc32(name.encode())])


def is_fresh(rng: np.random.Generator, seed: int, name: str) -> bool:
    """Whether nothing has been drawn or spawned from `stream(seed, name)`."""
    spawned = getattr(rng.bit_generator.seed_seq, "n_children_spawned", 0)
    return not spawned and rng.bit_generator.state == stream(seed, name).bit_generator.state


def choose(rng: np.random.Generator, shares: Array, count: int) -> Array:
    """Draws the same values as `rng.choice(len(shares), count, p=shares)`, but faster.

    A guide table over the cumulative shares saves the binary search for most draws.
    """
    if not (shares >= 0).all():
        raise ValueError("some shares are negative or not numbers")
    edges = shares.cumsum()
    edges /= edges[-1]
    steps = 1 << min(4 * len(shares), count // 2).bit_length()
    least, chosen = edges.searchsorted(np.arange(steps) / steps, "right"), np.empty(count, np.int64)
    for first in range(0, count, _CHUNK):
        part = chosen[first : first + _CHUNK]
        draw = rng.random(len(part))
        part[:] = least.take((draw * steps).astype(np.int64))
        beyond = np.flatnonzero(edges.take(part) <= draw)
        part[beyond] += 1
        beyond = beyond[edges.take(part[beyond]) <= draw[beyond]]
        part[beyond] = edges.searchsorted(draw[beyond], "right")
    return chosen
