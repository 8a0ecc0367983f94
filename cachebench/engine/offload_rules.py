"""Turns a plan's decisions about tasks into the flat arrays that `tasks.py` reads.

A `TaskRule` decides by a task's features. A `TaskTable` lists particular tasks, and can reserve a share of an edge
node's CPU for each. A reserved share has a queue of its own, and all other tasks queue for the rest of the CPU.
"""

from typing import NamedTuple

import numpy as np

from cachebench.arrays import Array, record, split_keys
from cachebench.jit import bundle
from cachebench.stages import LEAST_CPU_SHARE, TASK_FEATURES, TaskRule, TaskTable

# One feature of a `TaskRule`: its slice of `OffloadRules.cuts`, and its stride in the flattened decisions.
AXIS = record(first_cut=np.int64, stop_cut=np.int64, stride=np.int64)
# One row of a `TaskTable`. `free_s` is when its share of the edge CPU will have finished the tasks queued for it.
RESERVATION = record(cpu_share=np.float64, free_s=np.float64, keep=np.bool_)


@bundle
class OffloadRules(NamedTuple):
    axes: Array
    """An AXIS for each of TASK_FEATURES. A feature that the rule does not use has no cuts."""
    cuts: Array
    offload: Array
    keep: Array
    """`TaskRule.keep`, flattened, as `offload` is."""
    reservation_keys: Array
    """The sorted `pair_keys` of (edge node, item) for the rows of `reservations`."""
    reservations: Array
    common_share: Array
    """By edge node, the share of its CPU that is not reserved."""


def default_rules(edges: int) -> OffloadRules:
    return OffloadRules(
        axes=np.zeros(len(TASK_FEATURES), AXIS),
        cuts=np.zeros(0),
        offload=np.zeros(0, np.bool_),
        keep=np.zeros(0, np.bool_),
        reservation_keys=np.zeros(0, np.int64),
        reservations=np.zeros(0, RESERVATION),
        common_share=np.ones(edges),
    )


def with_task_rule(rules: OffloadRules, rule: TaskRule) -> OffloadRules:
    axes, first = np.zeros(len(TASK_FEATURES), AXIS), 0
    for axis, (name, cuts) in enumerate(rule.cuts.items()):
        axes[TASK_FEATURES.index(name)] = first, first + len(cuts), np.prod(rule.offload.shape[axis + 1 :])
        first += len(cuts)
    cuts = np.concatenate([np.zeros(0), *rule.cuts.values()])
    return rules._replace(axes=axes, cuts=cuts, offload=rule.offload.flatten(), keep=rule.keep.flatten())


def with_task_table(rules: OffloadRules, table: TaskTable, edge_free_s: Array, policy_offloads: bool) -> OffloadRules:
    """Replaces the reservations. Each new share starts when its edge CPU is free, at `edge_free_s`.

    Unless `policy_offloads`, no CPU is set aside, and only the table's `keep` has any effect.
    """
    order = table.rows_at(np.arange(len(table)))
    reservations, edge = np.zeros(len(table), RESERVATION), table.cache[order]
    reservations["cpu_share"], reservations["free_s"] = table.cpu_share[order], edge_free_s[edge]
    reservations["keep"] = True if table.keep is None else table.keep[order]
    common = 1.0 - np.bincount(edge, reservations["cpu_share"] * policy_offloads, len(edge_free_s))
    common[common < LEAST_CPU_SHARE] = 0
    return rules._replace(reservation_keys=table.keys.copy(), reservations=reservations, common_share=common)


def merge_queues(rules: OffloadRules, edge_free_s: Array, now_s: float) -> None:
    """Merges the queues of each divided CPU into one, before its shares change, and updates `edge_free_s`.

    The CPU first finishes all the queued work at full speed, so that no cycle is promised to two tasks.
    """
    reserved_s = rules.reservations["cpu_share"] * np.maximum(rules.reservations["free_s"] - now_s, 0)
    backlog_s = rules.common_share * np.maximum(edge_free_s - now_s, 0)
    backlog_s += np.bincount(split_keys(rules.reservation_keys)[0], reserved_s, len(edge_free_s))
    np.copyto(edge_free_s, now_s + backlog_s, where=rules.common_share < 1)
