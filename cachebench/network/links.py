"""Finds each requester's edge node, radio rates and nearby vehicles."""

import math
from typing import NamedTuple

import numpy as np

from cachebench.arrays import Array, record
from cachebench.jit import allocating_kernel, inline
from cachebench.network.radio import Radio, fading, rate_bps, v2i_gain_db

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


class Links(NamedTuple):
    """For the requests from `first` to before `stop`. Request i has `link[(i - first) * step]`."""

    link: Array
    peers: Array
    first: int
    stop: int
    step: int


@allocating_kernel
def find_links(
    radio: Radio,
    edge_xy: Array,
    vehicles: int,
    xy: Array,
    present: Array,
    frame: Array,
    terminal: Array,
    first_request: int,
) -> tuple[Array, Array]:
    """Links for terminals at `xy[frame, terminal]`. A negative `first_request` asks for rates without fast fading.

    A terminal that is not `present[frame, terminal]` has no nearby vehicles, and is nobody's.
    """
    links, peers, count = np.zeros(len(terminal), LINK), np.zeros(vehicles + 1, PEER), 0
    # Vehicles hang in chains from a grid that wraps around, whose squares are as wide as the radio's range.
    side = max(3, int(2 * math.sqrt(vehicles)))
    heads, after = np.empty((side, side), np.int32), np.empty(vehicles, np.int32)
    width = max(radio.v2v_range_m, 1.0)
    for i in range(len(terminal)):
        here = xy[frame[i]]
        if i == 0 or frame[i] != frame[i - 1]:
            heads[:] = -1
            for other in range(vehicles):
                if present[frame[i], other]:
                    square = math.floor(here[other, 0] / width) % side, math.floor(here[other, 1] / width) % side
                    after[other], heads[square] = heads[square], other
        link, x, y = links[i], here[terminal[i], 0], here[terminal[i], 1]
        link.terminal, link.cell = terminal[i], _nearest(edge_xy, x, y)
        link.vehicle = len(edge_xy) + terminal[i] if terminal[i] < vehicles else -1
        gain_db = v2i_gain_db(radio, link.cell, x - edge_xy[link.cell, 0], y - edge_xy[link.cell, 1])
        down = fading(radio, first_request + i, _DOWN) if first_request >= 0 else 1.0
        up = fading(radio, first_request + i, _UP) if first_request >= 0 else 1.0
        link.down_bps = rate_bps(radio, radio.down_snr_db + gain_db, down)
        link.up_bps = rate_bps(radio, radio.up_snr_db + gain_db, up)

        if count + vehicles > len(peers):
            peers = np.concatenate((peers, peers))
        link.first_peer = link.stop_peer = count
        if not present[frame[i], terminal[i]]:
            continue
        for column in range(math.floor(x / width) - 1, math.floor(x / width) + 2):
            for row in range(math.floor(y / width) - 1, math.floor(y / width) + 2):
                other = heads[column % side, row % side]
                while other >= 0:
                    squared = (here[other, 0] - x) ** 2 + (here[other, 1] - y) ** 2
                    if squared < radio.v2v_range_m**2 and other != terminal[i]:
                        peers[count].cache, peers[count].distance_m = len(edge_xy) + other, math.sqrt(squared)
                        count += 1
                    other = after[other]
        link.stop_peer = count
    return links, peers[:count]


@inline
def _nearest(edge_xy: Array, x: float, y: float) -> int:
    best, least = 0, np.inf
    for edge in range(len(edge_xy)):
        squared = (edge_xy[edge, 0] - x) ** 2 + (edge_xy[edge, 1] - y) ** 2
        if squared < least:
            best, least = edge, squared
    return best
