"""The request path, and the loops that carry out a plan's drops and prefetches.

`_serve_request` takes one request through these steps:

1. Work out what it would cost with no caches, which is the baseline for the metrics.
2. Find its source: a cached copy, a pending transfer to join (request coalescing), or the cloud (`routes.py`).
3. Work out its delay and energy. A task whose result has no source is computed instead (`tasks.py`).
4. Write its outcome, which `collectors.py` adds up later.
5. For each cache on its route, record the transfer (`transfers.py`) and let the updater act (`caching.py`).

Throughout the kernels, `s` is the engine's `State`, `w` is the workload's `Columns`, and a `Cost` is a pair of delay in
seconds and energy in joules. A `link` gives the requester's radio rates, its edge node (`cell`) and its own cache
(`vehicle`, or -1). A run with one cache and no network takes the shorter path in `single_cache/serving.py`.
"""

from cachebench.arrays import Array, Record
from cachebench.engine import caching, cpu_prefetch, routes, tasks, transfers
from cachebench.engine.offload_rules import OffloadRules
from cachebench.engine.routes import (
    CLOUD,
    NEARBY_VEHICLE,
    NEIGHBOUR_EDGE,
    NOWHERE,
    OFFLOADED,
    OWN_EDGE,
    PENDING,
    Lookup,
    Source,
)
from cachebench.engine.state import Columns, Model, State
from cachebench.jit import as_index, inline, kernel
from cachebench.network import costs
from cachebench.network.costs import Cost
from cachebench.network.links import Links, link_of
from cachebench.network.peers import Peers


@kernel
def serve(
    s: State, model: Model, w: Columns, rules: OffloadRules, links: Links, first: int, outcomes: Array, details: Array
) -> None:
    """Serves as many requests as `outcomes` holds, starting at request number `first`.

    `details` is filled only if the policy has slot stages. Otherwise its first element serves as scratch space.
    """
    run = s.run[0]
    for k in range(len(outcomes)):
        request = as_index(first + k)
        link = link_of(links, request)
        cpu_prefetch.look_ahead(s, w, links, request)
        _serve_request(s, model, w, rules, link, links.peers, request, outcomes[k], details[k * run.observed])
        run.next_decision += 1


@inline
def _serve_request(
    s: State,
    model: Model,
    w: Columns,
    rules: OffloadRules,
    link: Record,
    peers: Peers,
    request: int,
    out: Record,
    detail: Record,
) -> None:
    run, item, size_bytes = s.run[0], as_index(w.item[request]), w.size_bytes[request]
    wanted = routes.lookup(s, item, size_bytes, w.time_s[request], request, True)

    # 1. The updater is told the uncached cost, relative to its running mean, as the cost of a miss.
    uncached = _uncached_cost(s, model, w, link, wanted)
    run.mean_uncached_s += (uncached[0] - run.mean_uncached_s) / (request + 1)
    run.mean_uncached_j += (uncached[1] - run.mean_uncached_j) / (request + 1)
    caching.describe_request(s, w, request, wanted.is_task)
    caching.describe_cost(s, uncached, (run.mean_uncached_s, run.mean_uncached_j))

    # 2. Find the source. The wait is above zero only if the request joins a pending transfer.
    source = routes.find_source(s, model, link, peers, wanted)
    via, wait_s = source.via, source.ready_s - wanted.now_s
    if run.observed:
        detail.decision, detail.cell, detail.vehicle = run.next_decision, link.cell, link.vehicle
        detail.local_s, detail.offload_s, detail.rule_index = 0.0, 0.0, -1
        detail.copy_decision = _use_copy(s, source.row) if source.row else -1

    # 3. Find the cost, and the delay until the item reaches the requester's edge node. No task's result is in the
    # cloud, so for a task CLOUD means that it must be computed.
    keep = True
    if wanted.is_task and via == CLOUD:
        via, cost, keep = tasks.compute(s, model, w, rules, link, request, detail)
        at_edge_s = cost[0] - costs.from_edge(model.costs, size_bytes, link.down_bps)[0]
    else:
        wired = routes.to_edge(model, source, wanted)
        cost, at_edge_s = costs.chain(wired, routes.radio_leg(model, source, size_bytes, link)), wired[0]
    s.items[item].task_requests += wanted.is_task

    # 4. A request that joins a transfer counts as PENDING (a delayed hit), whichever cache it waits for.
    write_outcome(out, PENDING if wait_s else via, wanted.is_task, size_bytes * (via == CLOUD), cost, uncached)

    # 5. The route has up to three caches: the nearby vehicle or neighbouring edge node that holds the copy, the
    # requester's edge node, and the requester's vehicle. One loop visits them, so that `_deliver` is inlined only once.
    remote = source.cache if source.row and via in (NEARBY_VEHICLE, NEIGHBOUR_EDGE) else NOWHERE
    edge = link.cell if via in (OWN_EDGE, NEIGHBOUR_EDGE, CLOUD, OFFLOADED) else NOWHERE
    for stop in range(0 if remote >= 0 else 1, 3 if link.vehicle >= 0 else 2):
        cache, after_s = (remote, wait_s) if stop == 0 else (edge, at_edge_s) if stop == 1 else (link.vehicle, cost[0])
        if cache >= 0:
            _deliver(s, cache, wanted, source, after_s, keep, False)


@inline
def write_outcome(out: Record, served: int, is_task: bool, backhaul_bytes: int, cost: Cost, uncached: Cost) -> None:
    out.served, out.is_task, out.backhaul_bytes = served, is_task, backhaul_bytes
    out.delay_s, out.energy_j = cost
    out.uncached_delay_s, out.uncached_energy_j = uncached


@inline
def _deliver(s: State, cache: int, wanted: Lookup, source: Source, after_s: float, keep: bool, prefetch: bool) -> None:
    """Brings the item to one cache on its route, where it arrives after `after_s` seconds.

    The transfer is recorded even if the cache does not keep the item, so that later requests can join it. `keep` is
    false for a task's result that the plan says not to cache.
    """
    run, now_s = s.run[0], wanted.now_s
    ready_s = now_s + after_s if not run.instant_fetch else now_s
    if cache != source.cache and ready_s > now_s:
        transfers.start(s, cache, wanted.item, wanted.is_task, wanted.size_bytes, now_s, ready_s)
    if keep:
        caching.offer(s, cache, wanted.item, wanted.size_bytes, ready_s, run.next_decision, prefetch)


@inline
def _uncached_cost(s: State, model: Model, w: Columns, link: Record, wanted: Lookup) -> Cost:
    """The cost with no caches and no queues: a download from the cloud, or a task computed wherever is faster."""
    if wanted.is_task:
        local, offloaded = tasks.costs_without_queues(s, model, w, link, wanted.item, wanted.size_bytes)
        return offloaded if tasks.offloads_by_default(local[0], offloaded[0]) else local
    return routes.from_cloud(model, wanted.size_bytes, link.down_bps)


@inline
def _use_copy(s: State, row: int) -> int:
    """Credits a prefetched copy on its first use, and returns the number of the decision that brought the copy."""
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
    s: State, model: Model, w: Columns, links: Links, now_s: float, cache: Array, item: Array, size_bytes: Array
) -> tuple[int, float]:
    """Fetches each copy from the source that a request at its cache would use. Returns backhaul bytes and joules.

    A copy whose `size_bytes` is 0 is skipped. A task's result cannot come from the cloud, so if no cache within reach
    has it ready, its size is set to 0 to tell the caller.
    """
    run, backhaul_bytes, energy_j = s.run[0], 0, 0.0
    caching.describe_plan(s, now_s, True)
    for k in range(len(item)):
        if size_bytes[k]:
            link, to_vehicle = links.link[k], cache[k] >= run.edges
            wanted = routes.lookup(s, as_index(item[k]), size_bytes[k], now_s, links.first + link.terminal, to_vehicle)
            source = routes.find_source(s, model, link, links.peers, wanted)
            if wanted.is_task and (source.via == CLOUD or source.ready_s > now_s):
                size_bytes[k] = 0
            else:
                cost = routes.to_edge(model, source, wanted)
                if to_vehicle:
                    cost = costs.chain(cost, routes.radio_leg(model, source, size_bytes[k], link))
                backhaul_bytes += size_bytes[k] * (source.via == CLOUD)
                energy_j += cost[1]
                uncached = _uncached_cost(s, model, w, link, wanted)
                caching.describe_cost(s, uncached, (run.mean_uncached_s, run.mean_uncached_j))
                _deliver(s, cache[k], wanted, source, cost[0], True, True)
        run.next_decision += 1
    return backhaul_bytes, energy_j
