"""Projects longitudes and latitudes to metres east and north, on a plane tangent to the Earth at their centre."""

from dataclasses import dataclass

import numpy as np

from cachebench.arrays import Array

# The WGS 84 ellipsoid.
_RADIUS_M, _FLATTENING = 6_378_137.0, 1 / 298.257223563
_SQUARED_ECCENTRICITY = _FLATTENING * (2 - _FLATTENING)
REACH_M = 1_000_000
"""The greatest distance from the centre that is accepted. There, lengths on the plane are up to 1.3% too short."""


def could_be_degrees(xy: Array) -> Array:
    """Marks the points that are valid as (longitude, latitude). Some sources count longitudes from 0 to 360."""
    inside: Array = (xy[:, 0] >= -180) & (xy[:, 0] <= 360) & (np.abs(xy[:, 1]) <= 90)
    return inside


@dataclass(frozen=True)
class Plane:
    longitude: float
    latitude: float

    @classmethod
    def centred_on(cls, degrees: Array) -> "Plane":
        """Returns the tangent plane at the median of the points, which outliers do not move.

        The median is taken in three dimensions, so that tracks may cross the 180th meridian.
        """
        x, y, z = np.median(_to_ecef(degrees), axis=1)
        latitude = np.arctan2(z, np.hypot(x, y) * (1 - _SQUARED_ECCENTRICITY))
        return cls(float(np.degrees(np.arctan2(y, x))), float(np.degrees(latitude)))

    def project(self, degrees: Array) -> tuple[Array, Array]:
        """Returns the points in metres, with shape (n, 2), and whether each is within `REACH_M` of the centre."""
        centre = np.array([[self.longitude, self.latitude]])
        x, y, z = offset = _to_ecef(degrees) - _to_ecef(centre)
        longitude, latitude = np.radians(centre[0])
        east = np.cos(longitude) * y - np.sin(longitude) * x
        north = np.cos(latitude) * z - np.sin(latitude) * (np.cos(longitude) * x + np.sin(longitude) * y)
        return np.column_stack([east, north]), np.linalg.norm(offset, axis=0) <= REACH_M


def _to_ecef(degrees: Array) -> Array:
    """Returns Earth-centred, Earth-fixed (ECEF) coordinates in metres, with shape (3, n)."""
    longitude, latitude = np.radians(degrees.T)
    normal_m = _RADIUS_M / np.sqrt(1 - _SQUARED_ECCENTRICITY * np.sin(latitude) ** 2)
    ring_m = normal_m * np.cos(latitude)
    height_m = normal_m * (1 - _SQUARED_ECCENTRICITY) * np.sin(latitude)
    return np.stack([ring_m * np.cos(longitude), ring_m * np.sin(longitude), height_m])
