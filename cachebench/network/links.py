"""Finds each requester's edge node, radio rates and nearby vehicles, wherever the terminals are."""

import math
from typing import NamedTuple

import numpy as np

from cachebench.arrays import Array, record
from cachebench.jit import allocating_kernel, kernel
from cachebench.network.radio import SQUARE, Radio, fading, rate_bps, v2i_gain_db

LINK = record(
    down_bps=np.float64,
    up_bps=np.float64,
    cell=np.int32,
    terminal=np.int32,
    vehicle=np.int32,  # the cache of the requester's vehicle, or -1
    first_peer=np.int32,
    stop_peer=np.int32,
)
PEER = record(distance_m=np.float64, cache=np.int32)
_DOWN, _UP = -1, -2
_MOST_SQUARES = 1 << 13


class Links(NamedTuple):
    """For the requests from `first` to before `stop`. Request i has `link[(i - first) * step]`."""

    link: Array
    peers: Array
    first: int
    stop: int
    step: int


def connect(
    radio: Radio, edge_xy: Array, vehicles: int, terminal: Array, xy: Array, cell: Array, first_request: int
) -> Array:
    """Links, as yet without peers, for terminals at `xy`. A negative `first_request` leaves out fast fading."""
    links = np.zeros(len(terminal), LINK)
    links["terminal"], links["cell"] = terminal, cell
    links["vehicle"] = np.where(terminal < vehicles, len(edge_xy) + terminal, -1)
    squares = np.zeros(min(1 << len(terminal).bit_length(), _MOST_SQUARES), SQUARE)
    _connect(radio, edge_xy, xy, first_request, squares, links)
    return links


@kernel
def _connect(radio: Radio, edge_xy: Array, xy: Array, first_request: int, squares: Array, links: Array) -> None:
    for i in range(len(links)):
        link = links[i]
        east_m, north_m = xy[i, 0] - edge_xy[link.cell, 0], xy[i, 1] - edge_xy[link.cell, 1]
        link.down_bps = v2i_gain_db(radio, squares, link.cell, east_m, north_m)
    # Short loops let the processor work on several requests' logarithms at once.
    for i in range(len(links)):
        link = links[i]
        down = fading(radio, first_request + i, _DOWN) if first_request >= 0 else 1.0
        up = fading(radio, first_request + i, _UP) if first_request >= 0 else 1.0
        gain_db = link.down_bps
        link.down_bps = rate_bps(radio, radio.down_snr_db + gain_db, down)
        link.up_bps = rate_bps(radio, radio.up_snr_db + gain_db, up)


@allocating_kernel
def nearest_edges(edge_xy: Array, xy: Array) -> Array:
    """Searches east and then west of each point, as far as the best so far. The lowest number wins a tie."""
    order = np.argsort(edge_xy[:, 0])
    east_m, north_m, cell = edge_xy[order, 0], edge_xy[order, 1], np.zeros(len(xy), np.int32)
    for i in range(len(xy)):
        x, y, least = xy[i, 0], xy[i, 1], np.inf
        start = np.searchsorted(east_m, x)
        for first, stop, step in ((start, len(order), 1), (start - 1, -1, -1)):
            for at in range(first, stop, step):
                if (east_m[at] - x) ** 2 > least:
                    break
                squared = (east_m[at] - x) ** 2 + (north_m[at] - y) ** 2
                if squared < least or (squared == least and order[at] < cell[i]):
                    cell[i], least = order[at], squared
    return cell


@allocating_kernel
def find_peers(
    range_m: float, edges: int, vehicles: int, xy: Array, present: Array, frame: Array, links: Array
) -> Array:
    """The vehicles near each link's terminal at `xy[frame]`. One that is not `present` has none, and is nobody's."""
    peers, count = np.empty(vehicles + 1, PEER), 0
    # Vehicles hang in chains from a grid that wraps around, whose squares are as wide as the radio's range.
    side = 4
    while side * side < 2 * vehicles:
        side *= 2
    heads, after = np.empty((side, side), np.int32), np.empty(vehicles, np.int32)
    width, mask = max(range_m, 1.0), side - 1
    for i in range(len(links)):
        here, link = xy[frame[i]], links[i]
        if i == 0 or frame[i] != frame[i - 1]:
            heads[:] = -1
            for other in range(vehicles):
                if present[frame[i], other]:
                    square = math.floor(here[other, 0] / width) & mask, math.floor(here[other, 1] / width) & mask
                    after[other], heads[square] = heads[square], other
        link.first_peer = link.stop_peer = count
        if not present[frame[i], link.terminal]:
            continue
        if count + vehicles > len(peers):
            peers = np.concatenate((peers, peers))
        x, y = here[link.terminal, 0], here[link.terminal, 1]
        for column in range(math.floor(x / width) - 1, math.floor(x / width) + 2):
            for row in range(math.floor(y / width) - 1, math.floor(y / width) + 2):
                other = heads[column & mask, row & mask]
                while other >= 0:
                    squared = (here[other, 0] - x) ** 2 + (here[other, 1] - y) ** 2
                    peers[count].cache, peers[count].distance_m = edges + other, math.sqrt(squared)
                    count += (squared < range_m**2) & (other != link.terminal)
                    other = after[other]
        link.stop_peer = count
    return peers[:count]
