"""Where a download can come from, and what that costs."""

from typing import NamedTuple

import numpy as np

from cachebench.arrays import Record
from cachebench.engine import rows, transfers
from cachebench.engine.state import Model, State, holder_bit
from cachebench.jit import inline, natural
from cachebench.network import costs, radio
from cachebench.network.costs import Cost
from cachebench.network.peers import Peers, distance_at, distance_to
from cachebench.stages import Served

OWN_VEHICLE, OWN_EDGE, NEARBY_VEHICLE, NEIGHBOUR_EDGE, PENDING, CLOUD, COMPUTED_LOCALLY, OFFLOADED = map(int, Served)
NOWHERE = -1
_ROUNDING = 1e-15


class Join(NamedTuple):
    """A transfer that a request could join."""

    via: int
    cache: int
    ready_s: float
    size_bytes: int
    distance_m: float
    due_s: float
    """When it would reach the requester."""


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
            word, bit = holder_bit(cache)
            row = rows.find_ready(s, cache, item, now_s) if holders[word] & bit else 0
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
    if s.items[natural(item)].vehicle_copies:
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
    s: State, model: Model, link: Record, peers: Peers, request: int, item: int, size_bytes: int, now_s: float
) -> Join:
    """The download within reach that would deliver soonest. If there is none, `via` is CLOUD."""
    best, at = _nothing(), transfers.first_of(s, s.items[natural(item)].chain, now_s)
    while at != transfers.NONE:
        transfer = s.transfers[natural(at)]
        via, distance_m = _relation(s, link, peers, transfer.cache)
        if via != CLOUD:
            v2v_bps = v2v_rate(model, via, request, transfer.cache, distance_m)
            due_s = transfer.ready_s + _onward_s(model, via, size_bytes, link, v2v_bps)
            if via < best.via if _tied(due_s, best.due_s) else due_s < best.due_s:
                best = Join(via, natural(transfer.cache), transfer.ready_s, transfer.size_bytes, distance_m, due_s)
        at = transfers.first_of(s, transfer.earlier, now_s)
    return best


@inline
def find_result(s: State, model: Model, link: Record, item: int, size_bytes: int, now_s: float) -> Join:
    """Like `find_transfer`, for a task. They are in no order, so it looks for the newer of two that tie."""
    best, number = _nothing(), 0
    for via in range(OWN_VEHICLE if link.vehicle >= 0 else OWN_EDGE, OWN_EDGE + 1):
        cache = natural(link.vehicle if via == OWN_VEHICLE else link.cell)
        at = transfers.place_of(s.results, cache, item)
        while s.results[at].number:
            result, at = s.results[at], transfers.after(s.results, at)
            if (result.item == item) & (result.cache == cache) & (result.ready_s > now_s):
                due_s = result.ready_s + _onward_s(model, via, size_bytes, link, 0.0)
                if via == best.via and result.number > number if _tied(due_s, best.due_s) else due_s < best.due_s:
                    best, number = Join(via, cache, result.ready_s, result.size_bytes, 0.0, due_s), result.number
    return best


@inline
def _nothing() -> Join:
    return Join(CLOUD, NOWHERE, 0.0, 0, 0.0, np.inf)


@inline
def _onward_s(model: Model, via: int, size_bytes: int, link: Record, v2v_bps: float) -> float:
    return float(wired_leg(model, via, size_bytes)[0] + radio_leg(model, via, size_bytes, link, v2v_bps)[0])


@inline
def _tied(due_s: float, other_s: float) -> bool:
    """One transfer often feeds another. They tie but for rounding, and the nearer must win."""
    return abs(due_s - other_s) <= _ROUNDING * max(abs(due_s), 1e6)


@inline
def v2v_rate(model: Model, via: int, request: int, cache: int, distance_m: float) -> float:
    return radio.v2v_rate_bps(model.radio, request, cache, distance_m) if via == NEARBY_VEHICLE else 0.0
