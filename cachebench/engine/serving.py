"""The request loop, and the loop that carries out a plan."""

from cachebench.arrays import Array, Record
from cachebench.engine import caching, foresight, routes, rows, tasks, transfers
from cachebench.engine.routes import (
    CLOUD,
    NEARBY_VEHICLE,
    NEIGHBOUR_EDGE,
    NOWHERE,
    OFFLOADED,
    OWN_EDGE,
    PENDING,
)
from cachebench.engine.state import Columns, Grid, Model, State
from cachebench.jit import inline, kernel, natural
from cachebench.network import costs
from cachebench.network.costs import Cost
from cachebench.network.links import Links, link_of
from cachebench.network.peers import Peers


@kernel
def serve(
    s: State, model: Model, w: Columns, grid: Grid, links: Links, first: int, outcomes: Array, details: Array
) -> None:
    """Answers as many requests as `outcomes` holds, starting at number `first`."""
    run = s.run[0]
    for k in range(len(outcomes)):
        request = natural(first + k)
        link = link_of(links, request)
        foresight.look_ahead(s, w, links, request)
        _answer(s, model, w, grid, link, links.peers, request, outcomes[k], details[k * run.observed])
        run.next_decision += 1


@inline
def _answer(
    s: State,
    model: Model,
    w: Columns,
    grid: Grid,
    link: Record,
    peers: Peers,
    request: int,
    out: Record,
    detail: Record,
) -> None:
    run, now_s, item, size_bytes = s.run[0], w.time_s[request], natural(w.item[request]), w.size_bytes[request]
    is_task = s.items[item].cycles > 0
    uncached = _uncached(s, model, w, link, item, size_bytes, is_task)
    caching.describe_request(s, w, request, is_task)
    if run.has_scores:
        s.port[0].event.cost = run.delay_price * uncached[0] + run.energy_price * uncached[1]

    via, source, row, distance_m = routes.find_copy(s, link, peers, item, now_s, not is_task)
    served, wait_s, copy_bytes = via, 0.0, s.rows[row].size * run.unit_bytes
    if via == CLOUD and not run.instant_fetch:
        if is_task:
            joined = routes.find_result(s, model, link, item, size_bytes, now_s)
        else:
            joined = routes.find_transfer(s, model, link, peers, request, item, size_bytes, now_s)
        if joined.via != CLOUD:
            via, source, distance_m = joined.via, joined.cache, joined.distance_m
            served, wait_s, copy_bytes = PENDING, joined.ready_s - now_s, joined.size_bytes
            row = rows.find_resident(s, source, item)
    if run.observed:
        detail.decision, detail.cell, detail.vehicle = run.next_decision, link.cell, link.vehicle
        detail.local_s, detail.offload_s, detail.rule_index = 0.0, 0.0, -1
        detail.copy_decision = _use_copy(s, row) if row else -1

    keep, backhaul_bytes = True, 0
    if is_task and via == CLOUD:
        via, cost, keep = tasks.compute(s, model, w, grid, link, request, detail)
        served, at_edge_s = via, cost[0] - costs.from_edge(model.costs, size_bytes, link.down_bps)[0]
    else:
        v2v_bps = routes.v2v_rate(model, via, request, source, distance_m)
        cost, at_edge_s, backhaul_bytes = routes.download(model, via, size_bytes, copy_bytes, link, v2v_bps, wait_s)
    if is_task:
        s.items[item].task_requests += 1
    write_outcome(out, served, is_task, backhaul_bytes, cost, uncached)

    # The item passes through up to three caches: another's that holds it, the own edge node and the own vehicle.
    another = source if row and via in (NEARBY_VEHICLE, NEIGHBOUR_EDGE) else NOWHERE
    edge = link.cell if via in (OWN_EDGE, NEIGHBOUR_EDGE, CLOUD, OFFLOADED) else NOWHERE
    for stop in range(0 if another >= 0 else 1, 3 if link.vehicle >= 0 else 2):
        cache, after_s = (another, wait_s) if stop == 0 else (edge, at_edge_s) if stop == 1 else (link.vehicle, cost[0])
        if cache >= 0:
            _deliver(s, cache, item, is_task, size_bytes, now_s, after_s, cache != source, keep, False)


@inline
def write_outcome(out: Record, served: int, is_task: bool, backhaul_bytes: int, cost: Cost, uncached: Cost) -> None:
    out.served, out.is_task, out.backhaul_bytes = served, is_task, backhaul_bytes
    out.delay_s, out.energy_j = cost
    out.uncached_delay_s, out.uncached_energy_j = uncached


@inline
def _deliver(
    s: State,
    cache: int,
    item: int,
    is_task: bool,
    size_bytes: int,
    now_s: float,
    after_s: float,
    sent: bool,
    keep: bool,
    ahead: bool,
) -> None:
    run = s.run[0]
    ready_s = now_s + after_s if not run.instant_fetch else now_s
    if sent and ready_s > now_s:
        transfers.start(s, cache, item, is_task, size_bytes, now_s, ready_s)
    if keep:
        caching.offer(s, cache, item, size_bytes, ready_s, run.next_decision, ahead)


@inline
def _uncached(s: State, model: Model, w: Columns, link: Record, item: int, size_bytes: int, is_task: bool) -> Cost:
    if is_task:
        local, offloaded = tasks.both_ways(s, model, w, link, item, size_bytes)
        return offloaded if tasks.offloads_by_default(local[0], offloaded[0]) else local
    return routes.from_cloud(model, size_bytes, link)


@inline
def _use_copy(s: State, row: int) -> int:
    """Notes that a copy has served someone, and returns the decision that brought it."""
    run, entry = s.run[0], s.rows[row]
    if entry.unused_prefetch:
        entry.unused_prefetch = False
        if entry.decision >= run.first_scored_decision:
            run.used_prefetch_bytes += entry.size * run.unit_bytes
    decision: int = entry.decision
    return decision


@kernel
def drop_copies(s: State, now_s: float, cache: Array, item: Array) -> None:
    caching.describe_plan(s, now_s, False)
    for k in range(len(item)):
        caching.drop(s, cache[k], item[k])


@kernel
def prefetch_copies(
    s: State, model: Model, terminals: Array, now_s: float, cache: Array, item: Array, size_bytes: Array
) -> tuple[int, float]:
    """Fetches each from the nearest edge node that has it ready, or the cloud. Returns backhaul bytes and joules.

    A size of 0 marks a copy to skip.
    """
    run, backhaul_bytes, energy_j = s.run[0], 0, 0.0
    caching.describe_plan(s, now_s, True)
    for k in range(len(item)):
        if size_bytes[k]:
            to_vehicle = cache[k] >= run.edges
            link = terminals[cache[k] - run.edges if to_vehicle else 0]
            cell = link.cell if to_vehicle else cache[k]
            via, row = OWN_EDGE, rows.find_ready(s, cell, item[k], now_s)
            if not row:
                row = routes.neighbour_with(s, cell, item[k], now_s)[1]
                via = NEIGHBOUR_EDGE
            # An outdated, smaller copy is no source: its excess would travel free.
            via = via if s.rows[row].size * run.unit_bytes >= size_bytes[k] else CLOUD
            cost = routes.wired_leg(model, via, size_bytes[k])
            if to_vehicle:
                cost = costs.chain(cost, routes.radio_leg(model, via, size_bytes[k], link, 0.0))
            backhaul_bytes += size_bytes[k] * (via == CLOUD)
            energy_j += cost[1]
            _deliver(s, cache[k], item[k], s.items[item[k]].cycles > 0, size_bytes[k], now_s, cost[0], True, True, True)
        run.next_decision += 1
    return backhaul_bytes, energy_j
