"""Where the edge nodes stand and how the terminals move. Terminals are numbered vehicles first, then pedestrians."""

from typing import Protocol

import numpy as np

from cachebench.arrays import Array
from cachebench.config.scenario import ScenarioSettings
from cachebench.dice import stream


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


class RingRoad:
    """A two-way ring road with evenly spaced edge nodes, on which everyone keeps a steady speed.

    Positions are in closed form, so years without a request cost nothing.
    """

    def __init__(self, scenario: ScenarioSettings, seed: int) -> None:
        edges, terminals = scenario.edges, scenario.vehicles + scenario.pedestrians
        self._radius_m = edges * scenario.edge_spacing_m / (2 * np.pi)
        self.edge_xy = _on_circle(self._radius_m + scenario.roadside_m, np.arange(edges) / edges)
        self.neighbours = np.array(
            [sorted({(edge - 1) % edges, (edge + 1) % edges} - {edge}) for edge in range(edges)], np.int32
        )
        rng = stream(seed, "mobility")
        self._start = rng.random(terminals)
        kmh = np.where(np.arange(terminals) < scenario.vehicles, scenario.speed_kmh, scenario.walking_kmh)
        kmh = kmh * (1 + scenario.speed_spread * np.clip(rng.normal(size=terminals), -2, 2))
        self._laps_hz = rng.choice([-1, 1], terminals) * kmh / 3.6 / (edges * scenario.edge_spacing_m)

    def positions(self, time_s: Array) -> Array:
        laps = self._start + time_s[:, None] * self._laps_hz
        return _on_circle(self._radius_m, laps - np.floor(laps))


def _on_circle(radius_m: float, turns: Array) -> Array:
    angle = 2 * np.pi * turns
    xy: Array = radius_m * np.stack([np.cos(angle), np.sin(angle)], axis=-1)
    return xy
