"""Where a download can come from, and what that costs."""

import numpy as np

from cachebench.arrays import Record
from cachebench.engine import rows, transfers
from cachebench.engine.state import Model, State
from cachebench.jit import inline, natural
from cachebench.network import costs, radio
from cachebench.network.costs import Cost
from cachebench.network.peers import Peers, distance_at, distance_to
from cachebench.stages import Served

OWN_VEHICLE, OWN_EDGE, NEARBY_VEHICLE, NEIGHBOUR_EDGE, PENDING, CLOUD, COMPUTED_LOCALLY, OFFLOADED = map(int, Served)
NOWHERE = -1
_ROUNDING = 1e-15


@inline
def wired_leg(model: Model, via: int, size_bytes: int) -> Cost:
    """Up to the requester's own edge node."""
    if via == CLOUD:
        return costs.over_backhaul(model.costs, size_bytes)
    if via == NEIGHBOUR_EDGE:
        return costs.over_wire(model.costs, size_bytes)
    return 0.0, 0.0


@inline
def radio_leg(model: Model, via: int, size_bytes: int, link: Record, v2v_bps: float) -> Cost:
    if via == OWN_VEHICLE:
        return 0.0, 0.0
    if via == NEARBY_VEHICLE:
        return costs.from_terminal(model.costs, size_bytes, v2v_bps)
    return costs.from_edge(model.costs, size_bytes, link.down_bps)


@inline
def download(
    model: Model, via: int, size_bytes: int, copy_bytes: int, link: Record, v2v_bps: float, wait_s: float
) -> tuple[Cost, float, int]:
    """Its cost, the time until it is at the own edge node, and its backhaul bytes, given the size of the copy."""
    wired = costs.chain((wait_s, 0.0), wired_leg(model, via, size_bytes))
    cost = costs.chain(wired, radio_leg(model, via, size_bytes, link, v2v_bps))
    backhaul_bytes = max(size_bytes - copy_bytes, 0)
    if backhaul_bytes and via != CLOUD:
        excess_j = costs.over_backhaul(model.costs, backhaul_bytes)[1] - costs.over_backhaul(model.costs, 0)[1]
        cost = cost[0], cost[1] + excess_j
    return cost, wired[0], backhaul_bytes


@inline
def from_cloud(model: Model, size_bytes: int, link: Record) -> Cost:
    return download(model, CLOUD, size_bytes, 0, link, 0.0, 0.0)[0]


@inline
def neighbour_with(s: State, cell: int, item: int, now_s: float) -> tuple[int, int]:
    """The first neighbouring edge node with a ready copy, and its row."""
    for k in range(s.neighbours.shape[1]):
        neighbour = s.neighbours[cell, k]
        row = rows.find_ready(s, neighbour, item, now_s) if neighbour >= 0 else 0
        if row:
            return neighbour, row
    return NOWHERE, 0


@inline
def _vehicle_with(s: State, link: Record, peers: Peers, item: int, now_s: float) -> tuple[int, int, float]:
    """The nearest vehicle in range with a ready copy: its cache, the row and the distance."""
    search, holders, edges = peers.searches[natural(link.visit)], s.items[natural(item)].holders, s.run[0].edges
    nearest = NOWHERE, 0, np.inf
    for part in range(2):
        for at in range(natural(search.first[part]), search.stop[part]):
            cache = edges + peers.candidates[at]
            row = rows.find_ready(s, cache, item, now_s) if holders >> (cache & 63) & 1 else 0
            distance_m = distance_at(peers, search, at) if row else np.inf
            if distance_m < nearest[2]:
                nearest = cache, row, distance_m
    return nearest


@inline
def find_copy(
    s: State, link: Record, peers: Peers, item: int, now_s: float, shared: bool
) -> tuple[int, int, int, float]:
    """The first ready copy in serving order: (via, cache, row, distance to a vehicle). Tasks are not `shared`."""
    row = rows.find_ready(s, link.vehicle, item, now_s) if link.vehicle >= 0 else 0
    if row:
        return OWN_VEHICLE, link.vehicle, row, 0.0
    row = rows.find_ready(s, link.cell, item, now_s)
    if row:
        return OWN_EDGE, link.cell, row, 0.0
    if not shared:
        return CLOUD, NOWHERE, 0, 0.0
    if s.items[natural(item)].holders:
        cache, row, distance_m = _vehicle_with(s, link, peers, item, now_s)
        if row:
            return NEARBY_VEHICLE, cache, row, distance_m
    cache, row = neighbour_with(s, link.cell, item, now_s)
    return NEIGHBOUR_EDGE if row else CLOUD, cache, row, 0.0


@inline
def _relation(s: State, link: Record, peers: Peers, cache: int) -> tuple[int, float]:
    if cache == link.vehicle:
        return OWN_VEHICLE, 0.0
    if cache == link.cell:
        return OWN_EDGE, 0.0
    if cache >= s.run[0].edges:
        distance_m = distance_to(peers, peers.searches[natural(link.visit)], cache - s.run[0].edges)
        return NEARBY_VEHICLE if distance_m < np.inf else CLOUD, distance_m
    for k in range(s.neighbours.shape[1]):
        if s.neighbours[link.cell, k] == cache:
            return NEIGHBOUR_EDGE, 0.0
    return CLOUD, 0.0


@inline
def find_transfer(
    s: State,
    model: Model,
    link: Record,
    peers: Peers,
    request: int,
    item: int,
    size_bytes: int,
    shared: bool,
    now_s: float,
) -> tuple[int, int, float]:
    """The transfer within reach that would deliver soonest: (via, its place in the log, distance to a vehicle)."""
    best, soonest_s = (CLOUD, 0, 0.0), np.inf
    for own in range(1 if shared or link.vehicle < 0 else 2):
        at = transfers.first_of(s, transfers.chain_of(s, link.vehicle if own else link.cell, item, not shared), now_s)
        while at != transfers.NONE:
            transfer = s.transfers[natural(at)]
            via, distance_m = _relation(s, link, peers, transfer.cache) if transfer.item == item else (CLOUD, 0.0)
            if via <= (NEIGHBOUR_EDGE if shared else OWN_EDGE):
                v2v_bps = v2v_rate(model, via, request, transfer.cache, distance_m)
                onward_s = wired_leg(model, via, size_bytes)[0] + radio_leg(model, via, size_bytes, link, v2v_bps)[0]
                due_s = transfer.ready_s + onward_s
                # One transfer often feeds another. They tie but for rounding, and the nearer must win.
                tied = abs(due_s - soonest_s) <= _ROUNDING * max(abs(due_s), 1e6)
                if via < best[0] if tied else due_s < soonest_s:
                    best, soonest_s = (via, at, distance_m), due_s
            at = transfers.first_of(s, transfer.earlier, now_s)
    return best


@inline
def v2v_rate(model: Model, via: int, request: int, cache: int, distance_m: float) -> float:
    return radio.v2v_rate_bps(model.radio, request, cache, distance_m) if via == NEARBY_VEHICLE else 0.0
