"""What a reader of tracks hands over: who was where, and when."""

from dataclasses import dataclass

import numpy as np

from cachebench.arrays import Array
from cachebench.network.tracks.plane import Plane

MAX_FIXES = 200_000_000


@dataclass(frozen=True)
class Fixes:
    """Sorted by track and then by time, with at most one fix for a track at a time."""

    track: Array
    time_s: Array
    xy: Array
    """(fixes, 2) in metres."""
    names: Array
    """By track: the vehicles in the order of their ids as text, and then the persons likewise."""
    is_person: Array
    plane: Plane | None
    """What the file's degrees were projected on."""
    simulated: bool
    """SUMO lists everyone at every step, so whoever is missing from one has left."""
    notes: tuple[str, ...]

    @property
    def interval_s(self) -> float | None:
        return median_interval_s(self.track, self.time_s)


def median_interval_s(track: Array, time_s: Array) -> float | None:
    """The median time from a track's fix to its next."""
    gaps_s = np.diff(time_s)[np.diff(track) == 0]
    return float(np.median(gaps_s).round(6)) if len(gaps_s) else None
