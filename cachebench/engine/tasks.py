"""A task whose result is not at hand: where it is computed, and how long it queues."""

import numpy as np

from cachebench.arrays import Record
from cachebench.engine.routes import COMPUTED_LOCALLY, OFFLOADED
from cachebench.engine.state import Columns, Model, OffloadRules, State, deadline_of, find_pair
from cachebench.jit import as_index, inline
from cachebench.network import costs
from cachebench.network.costs import Cost


@inline
def costs_without_queues(
    s: State, model: Model, w: Columns, link: Record, item: int, size_bytes: int
) -> tuple[Cost, Cost]:
    """Computed locally, and offloaded, with no queues."""
    c, cycles = model.costs, s.items[item].cycles
    offloaded = costs.offloaded(c, w.input_bytes[item], cycles, size_bytes, link.up_bps, link.down_bps)
    return costs.on_local_cpu(c, cycles), offloaded


@inline
def offloads_by_default(local_s: float, offload_s: float) -> bool:
    return offload_s < local_s


@inline
def _rule_index(rules: OffloadRules, features: tuple[float, ...]) -> int:
    index = 0
    for k in range(len(features)):
        axis = rules.axes[k]
        for cut in range(axis.first_cut, axis.stop_cut):
            index += axis.stride * (rules.cuts[cut] < features[k])
    return index


@inline
def compute(
    s: State, model: Model, w: Columns, rules: OffloadRules, link: Record, request: int, detail: Record
) -> tuple[int, Cost, bool]:
    """(served, cost, whether to keep the result). Each CPU, or share of one, serves in the order of the requests."""
    run, item, now_s = s.run[0], as_index(w.item[request]), w.time_s[request]
    local, offloaded = costs_without_queues(s, model, w, link, item, w.size_bytes[request])
    own_cpu, edge_cpu_s = run.edges + link.terminal, costs.on_edge_cpu(model.costs, s.items[item].cycles)[0]
    listed = find_pair(rules.reservation_keys, link.cell, item)
    reserved = listed >= 0 and run.policy_offloads and rules.reservations[listed].cpu_share > 0
    share = rules.reservations[listed].cpu_share if reserved else rules.common_share[link.cell]
    edge_free_s = rules.reservations[listed].free_s if reserved else s.cpu_free_s[link.cell]
    busy_s = edge_cpu_s / share if share else np.inf
    local_s = max(s.cpu_free_s[own_cpu] - now_s, 0.0) + local[0]
    offload_s = max(edge_free_s - now_s, 0.0) + offloaded[0] + (busy_s - edge_cpu_s)
    detail.local_s, detail.offload_s = local_s, offload_s

    offload, keep = offloads_by_default(local_s, offload_s), True
    if listed >= 0:
        offload, keep = reserved if run.policy_offloads else offload, rules.reservations[listed].keep
    elif run.has_task_rule:
        slack = deadline_of(w, request) / min(local_s, offload_s)
        earlier = float(s.items[item].task_requests)
        index = _rule_index(rules, (local_s / offload_s, slack, edge_cpu_s, float(w.input_bytes[item]), earlier))
        detail.rule_index, keep = index, rules.keep[index]
        offload = rules.offload[index] if run.policy_offloads else offload
    if not (offload and share):
        s.cpu_free_s[own_cpu] = max(s.cpu_free_s[own_cpu], now_s) + local[0]
        return COMPUTED_LOCALLY, (local_s, local[1]), keep
    if reserved:
        rules.reservations[listed].free_s = max(edge_free_s, now_s) + busy_s
    else:
        s.cpu_free_s[link.cell] = max(edge_free_s, now_s) + busy_s
    return OFFLOADED, (offload_s, offloaded[1]), keep
