"""Where the edge nodes stand and how the terminals move. Terminals are numbered vehicles first, then pedestrians."""

from typing import Protocol

import numpy as np

from cachebench.arrays import Array


class Mobility(Protocol):
    edge_xy: Array
    """(edges, 2) in metres."""
    neighbours: Array
    """(edges, k): the edge nodes that each is wired to, padded with -1."""

    def positions(self, time_s: Array) -> Array:
        """(times, terminals, 2) in metres."""


def padded(neighbours: list[list[int]]) -> Array:
    """Each edge node's neighbours, as `Mobility.neighbours` holds them."""
    width = max(map(len, neighbours))
    return np.array([row + [-1] * (width - len(row)) for row in neighbours], np.int32)
