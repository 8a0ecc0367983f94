"""Where a download can come from, what that costs, and the table of transfers still under way."""

import numpy as np

from cachebench.arrays import Array, Record
from cachebench.engine import rows
from cachebench.engine.state import Model, State
from cachebench.jit import inline, natural
from cachebench.network import costs, radio
from cachebench.network.costs import Cost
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
def find_copy(
    s: State, link: Record, peers: Array, item: int, now_s: float, shared: bool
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
    holders = s.items[item].holders
    if holders:
        cache, distance_m = NOWHERE, np.inf
        for k in range(link.first_peer, link.stop_peer):
            peer = peers[natural(k)]
            likely = holders >> (peer.cache & 63) & (peer.distance_m < distance_m)
            theirs = rows.find_ready(s, peer.cache, item, now_s) if likely else 0
            if theirs:
                cache, row, distance_m = peer.cache, theirs, peer.distance_m
        if row:
            return NEARBY_VEHICLE, cache, row, distance_m
    cache, row = neighbour_with(s, link.cell, item, now_s)
    return NEIGHBOUR_EDGE if row else CLOUD, cache, row, 0.0


@inline
def _relation(s: State, link: Record, peers: Array, cache: int) -> tuple[int, float]:
    if cache == link.vehicle:
        return OWN_VEHICLE, 0.0
    if cache == link.cell:
        return OWN_EDGE, 0.0
    for k in range(link.first_peer, link.stop_peer):
        if peers[k].cache == cache:
            return NEARBY_VEHICLE, peers[k].distance_m
    for k in range(s.neighbours.shape[1]):
        if s.neighbours[link.cell, k] == cache:
            return NEIGHBOUR_EDGE, 0.0
    return CLOUD, 0.0


@inline
def find_transfer(
    s: State,
    model: Model,
    link: Record,
    peers: Array,
    request: int,
    item: int,
    size_bytes: int,
    shared: bool,
    now_s: float,
) -> tuple[int, int, float]:
    """The transfer within reach that would deliver soonest: (via, its place in the ring, distance to a vehicle)."""
    best, soonest_s = (CLOUD, 0, 0.0), np.inf
    number = s.items[item].last_transfer
    while number >= s.run[0].first_transfer:
        at = number & (len(s.transfers) - 1)
        transfer = s.transfers[at]
        if transfer.all_ready_s <= now_s:
            break
        via, distance_m = _relation(s, link, peers, transfer.cache)
        if transfer.ready_s > now_s and via <= (NEIGHBOUR_EDGE if shared else OWN_EDGE):
            v2v_bps = v2v_rate(model, via, request, transfer.cache, distance_m)
            onward_s = wired_leg(model, via, size_bytes)[0] + radio_leg(model, via, size_bytes, link, v2v_bps)[0]
            due_s = transfer.ready_s + onward_s
            # One transfer often feeds another. They tie but for rounding, and the nearer must win.
            tied = abs(due_s - soonest_s) <= _ROUNDING * max(abs(due_s), 1e6)
            if via < best[0] if tied else due_s < soonest_s:
                best, soonest_s = (via, at, distance_m), due_s
        number = transfer.previous
    return best


@inline
def v2v_rate(model: Model, via: int, request: int, cache: int, distance_m: float) -> float:
    return radio.v2v_rate_bps(model.radio, request, cache, distance_m) if via == NEARBY_VEHICLE else 0.0


@inline
def start_transfer(s: State, cache: int, item: int, size_bytes: int, now_s: float, ready_s: float) -> None:
    """Later requests can join it, whether or not the cache keeps the item."""
    run, mask = s.run[0], len(s.transfers) - 1
    while run.first_transfer < run.next_transfer and s.transfers[run.first_transfer & mask].ready_s <= now_s:
        run.first_transfer += 1
    transfer, previous = s.transfers[run.next_transfer & mask], s.items[item].last_transfer
    transfer.cache, transfer.size_bytes, transfer.ready_s, transfer.previous = cache, size_bytes, ready_s, previous
    earlier_s = s.transfers[previous & mask].all_ready_s if previous >= run.first_transfer else ready_s
    transfer.all_ready_s = max(ready_s, earlier_s)
    s.items[item].last_transfer = run.next_transfer
    run.next_transfer += 1
