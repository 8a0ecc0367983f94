"""The ways in which a request is answered."""

from enum import IntEnum


class Served(IntEnum):
    """How a request was served, in the order in which the sources are tried.

    The first four values are hits, and the first two are local hits.
    """

    OWN_VEHICLE = 0
    """A hit in the cache of the requester's own vehicle."""
    OWN_EDGE = 1
    """A hit at the edge node (roadside unit or point of presence) of the requester's cell."""
    NEARBY_VEHICLE = 2
    """A hit in another vehicle within radio range, delivered over a vehicle-to-vehicle (V2V) link."""
    NEIGHBOUR_EDGE = 3
    """A hit at an edge node that is wired to the requester's own edge node."""
    PENDING = 4
    """The request joined a pending fetch or computation (request coalescing, or a delayed hit). This is not a hit."""
    CLOUD = 5
    """A miss of a download, which was fetched from the cloud (the origin server) over the backhaul."""
    COMPUTED_LOCALLY = 6
    """A miss of a task, which was computed on the requester's own terminal."""
    OFFLOADED = 7
    """A miss of a task, which was computed on the CPU of the requester's edge node."""
