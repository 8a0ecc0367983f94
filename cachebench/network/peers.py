"""Finds a requester's peers: the other vehicles within its vehicle-to-vehicle (V2V) radio range.

Few requests need their peers, so the network only lists candidates, and the engine measures distances on demand.
"""

import math
from typing import NamedTuple

import numpy as np

from cachebench.arrays import Array, Record, record
from cachebench.jit import allocating_kernel, as_index, bundle, inline, kernel

# The search for the peers of one terminal at one tick. Its candidates are two slices of `Peers.candidates`: one for
# each lane on a ring road, and elsewhere only the first.
SEARCH = record(time_s=np.float64, turns=np.float64, first=(np.int32, 2), stop=(np.int32, 2), terminal=np.int32)
MOTION = record(start=np.float64, laps_hz=np.float64)
# The Taylor series of sin(x) / x in x squared, highest power first. Up to pi / 2 it has full float64 precision.
_SINE = tuple((-1) ** k / math.factorial(2 * k + 1) for k in reversed(range(11)))


class Ring(NamedTuple):
    """The geometry of a ring road. A position on it is measured in turns: the fraction of a lap, from 0 to 1."""

    motion: Array
    """Each terminal's `MOTION` record."""
    reach: float
    """The radio's range, in turns."""
    radius_m: float


@bundle
class Peers(NamedTuple):
    """The candidate peers for a batch of requests, with one `SEARCH` record for each terminal and tick."""

    searches: Array
    candidates: Array
    """The terminal numbers of the candidate vehicles."""
    distances_m: Array
    """The candidates' distances. This is empty on a ring road, and elsewhere every candidate is in range."""
    ring: Ring


_NO_RING = Ring(np.zeros(0, MOTION), 0.0, 0.0)
NO_PEERS = Peers(np.zeros(1, SEARCH), np.zeros(0, np.int32), np.zeros(0), _NO_RING)


@inline
def turns_at(start: Array, laps_hz: Array, time_s: Array | float) -> Array:
    laps = start + time_s * laps_hz
    turns: Array = laps - np.floor(laps)
    return turns


@inline
def distance_at(peers: Peers, search: Record, at: int) -> float:
    """Returns the distance to `peers.candidates[at]`, or infinity if that vehicle is not a peer."""
    if len(peers.ring.motion):
        return _across_ring(peers.ring, search, peers.candidates[as_index(at)])
    return float(peers.distances_m[as_index(at)])


@inline
def distance_to(peers: Peers, search: Record, vehicle: int) -> float:
    """Returns the distance to a given vehicle, or infinity if it is not a peer."""
    if len(peers.ring.motion):
        return _across_ring(peers.ring, search, vehicle)
    for at in range(search.first[0], search.stop[0]):
        if peers.candidates[as_index(at)] == vehicle:
            return float(peers.distances_m[as_index(at)])
    return np.inf


@kernel
def count_peers(peers: Peers, counts: Array) -> None:
    """Fills `counts` with the number of peers of each search."""
    for i in range(len(counts)):
        search, count = peers.searches[i], 0
        for part in range(2):
            for at in range(as_index(search.first[part]), search.stop[part]):
                count += _apart(peers.ring, search, peers.candidates[at])[1] if len(peers.ring.motion) else True
        counts[i] = count


@inline
def _apart(ring: Ring, search: Record, vehicle: int) -> tuple[float, bool]:
    """Returns the distance to a vehicle along the ring in turns, and whether the vehicle is a peer."""
    other = ring.motion[as_index(vehicle)]
    apart = abs(float(turns_at(other.start, other.laps_hz, search.time_s)) - search.turns)
    apart = min(apart, 1 - apart)
    return apart, (apart < ring.reach) & (vehicle != search.terminal)


@inline
def _across_ring(ring: Ring, search: Record, vehicle: int) -> float:
    apart, is_peer = _apart(ring, search, vehicle)
    return 2 * ring.radius_m * _sine(np.pi * apart) if is_peer else np.inf


@inline
def _sine(angle: float) -> float:
    """A polynomial sine for angles up to pi / 2, which is several times as fast as `math.sin`."""
    total, squared = 0.0, angle * angle
    for coefficient in _SINE:
        total = total * squared + coefficient
    return angle * total


def find_peers(range_m: float, vehicles: int, xy: Array, present: Array, frame: Array, terminal: Array) -> Peers:
    """Finds the peers of each `terminal` at the positions `xy[frame]`.

    A terminal that is not `present` has no peers, and is not a peer of any other.
    """
    searches = np.zeros(len(terminal), SEARCH)
    searches["terminal"] = terminal
    if not vehicles:
        return NO_PEERS._replace(searches=searches)
    return Peers(searches, *_search_grid(range_m, vehicles, xy, present, frame, searches), _NO_RING)


@allocating_kernel
def _search_grid(
    range_m: float, vehicles: int, xy: Array, present: Array, frame: Array, searches: Array
) -> tuple[Array, Array]:
    found, distances_m, count = np.empty(vehicles + 1, np.int32), np.empty(vehicles + 1), 0
    # This is a spatial hash: each square of a wrap-around grid has a linked list of vehicles. Squares are as wide as
    # the radio's range, so only 3 x 3 of them are searched.
    side = 4
    while side * side < 2 * vehicles:
        side *= 2
    heads, after = np.empty((side, side), np.int32), np.empty(vehicles, np.int32)
    width, mask = max(range_m, 1.0), side - 1
    for i in range(len(searches)):
        here, search = xy[frame[i]], searches[i]
        if i == 0 or frame[i] != frame[i - 1]:
            heads[:] = -1
            for other in range(vehicles):
                if present[frame[i], other]:
                    square = math.floor(here[other, 0] / width) & mask, math.floor(here[other, 1] / width) & mask
                    after[other], heads[square] = heads[square], other
        if not present[frame[i], search.terminal]:
            continue
        if count + vehicles > len(found):
            found, distances_m = np.concatenate((found, found)), np.concatenate((distances_m, distances_m))
        search.first[0] = count
        x, y = here[search.terminal, 0], here[search.terminal, 1]
        for column in range(math.floor(x / width) - 1, math.floor(x / width) + 2):
            for row in range(math.floor(y / width) - 1, math.floor(y / width) + 2):
                other = heads[column & mask, row & mask]
                while other >= 0:
                    squared = (here[other, 0] - x) ** 2 + (here[other, 1] - y) ** 2
                    found[count], distances_m[count] = other, math.sqrt(squared)
                    count += (squared < range_m**2) & (other != search.terminal)
                    other = after[other]
        search.stop[0] = count
    return found[:count], distances_m[:count]
