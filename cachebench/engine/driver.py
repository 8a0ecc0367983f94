"""Owns the engine's state: grows its arrays ahead of the kernels, and calls them."""

from functools import cached_property
from typing import Any

import numpy as np

from cachebench.arrays import Array, grown, split_keys
from cachebench.config.run_settings import RunSettings
from cachebench.engine import caching, cpu_prefetch, rows, serving, transfers
from cachebench.engine import state as st
from cachebench.engine.adapters import Adapter
from cachebench.engine.single_cache.inline_updater import MIN_REQUESTS_TO_INLINE, loop_with_inlined
from cachebench.engine.single_cache.serving import loop_for_compiled, loop_for_python
from cachebench.network.links import Links
from cachebench.network.network import Network
from cachebench.stages import (
    ANY_CACHE,
    LEAST_CPU_SHARE,
    TASK_FEATURES,
    Copies,
    Observation,
    Scores,
    TaskRule,
    TaskTable,
)
from cachebench.workload.prepare import Workload

BLOCK = 1 << 16
"""The most requests that a kernel serves before Python has control again."""


class KernelDriver:
    def __init__(
        self,
        workload: Workload,
        network: Network,
        capacity_bytes: Array,
        updater: Adapter,
        settings: RunSettings,
        observed: bool,
    ) -> None:
        self._workload, self._updater, self._rules = workload, updater, st.default_offload_rules(network.edges)
        self.model = st.Model(network.costs, network.radio)
        caches = np.zeros(len(capacity_bytes), st.CACHE)
        caches["capacity"] = capacity_bytes // workload.unit_bytes
        networked = network.one_link is None or "tasks" in workload.has or not network.instant_fetch or observed
        self._single_cache_loop = loop_for_compiled if updater.compiled else loop_for_python
        if updater.compiled and not networked and workload.requests >= MIN_REQUESTS_TO_INLINE:
            self._single_cache_loop = loop_with_inlined(updater.compiled, updater.calls)
        self.state = st.State(
            network=networked or None,
            updater=updater.address,
            calls=updater.calls,
            fault=updater.fault,
            run=np.zeros(1, st.RUN),
            frame=updater.frame,
            caches=caches,
            rows=np.zeros(1, st.ROW if networked else st.SINGLE_CACHE_ROW),
            buckets=np.zeros(rows.buckets_for(0), np.int32),
            items=st.aligned_zeros(len(workload.catalogue.ids) if networked else 0, st.ITEM),
            transfers=np.zeros(1, st.TRANSFER),
            results=np.zeros(1, st.RESULT),
            list_ends=cpu_prefetch.list_ends(updater.states, len(caches)),
            cpu_free_s=np.full(network.edges + network.terminals, -np.inf),
            neighbours=np.ascontiguousarray(network.neighbours, np.int32),
            evictions=np.zeros(0, st.EVICTION),
            score_keys=np.zeros(0, np.int64),
            score_values=np.zeros(0),
        )
        self._transfers, self._served = transfers.TransferStorage("tasks" in workload.has), 0
        if "tasks" in workload.has:
            self.state.items["cycles"] = workload.catalogue.cycles
        self.run: Any = self.state.run[0]
        initial = {
            "unit_bytes": workload.unit_bytes,
            "edges": network.edges,
            "instant_fetch": network.instant_fetch,
            "first_transfer": 1,
            "next_transfer": 1,
            "first_scored_decision": np.iinfo(np.int64).max,
            "observed": observed,
            "energy_weight": settings.energy_weight,
            "policy_offloads": settings.offloading == "policy",
            "larger_misses": settings.size_change == "miss",
            "shares_downloads": settings.shares_downloads,
            "shares_results": settings.shares_results,
        }
        for name, value in initial.items():
            self.run[name] = value
        self._outcomes = np.zeros(BLOCK, st.OUTCOME)
        self._details = np.zeros(BLOCK, st.DETAIL)

    @cached_property
    def columns(self) -> st.Columns:
        return st.Columns(
            *(getattr(self._workload, name) for name in st.Columns._fields[:-3]),
            *(getattr(self._workload.catalogue, name) for name in st.Columns._fields[-3:]),
        )

    def serve(self, links: Links, first: int, stop: int) -> tuple[Array, Array]:
        """The outcomes and their details, in buffers that the next call reuses."""
        self._reserve_transfers(self.columns.time_s[first], 2 * (stop - first))
        self._served = stop
        outcomes, details = self._outcomes[: stop - first], self._details[: stop - first]
        with self._updater.reporting():
            serving.serve(self.state, self.model, self.columns, self._rules, links, first, outcomes, details)
        return outcomes, details

    def serve_single_cache(self, first: int, block: st.Columns) -> Array:
        """Serves a state that is not networked. Returns 1 for each hit and 0 for each miss."""
        self._reserve(len(block.item))
        self.state = self.state._replace(buckets=grown(self.state.buckets, len(block.deadline_s)))
        hits = np.empty(len(block.item), np.uint8)
        with self._updater.reporting():
            self._single_cache_loop(self.state, self.model, block, first, hits)
        return hits

    def holds(self, copies: Copies) -> Array:
        held = np.zeros(len(copies), np.bool_)
        if len(copies):
            rows.mark_held(self.state, copies.cache, copies.item, held)
        return held

    def drop(self, now_s: float, copies: Copies) -> None:
        self._reserve(0)
        with self._updater.reporting():
            serving.drop_copies(self.state, now_s, copies.cache, copies.item)

    def clear(self, now_s: float, caches: Array) -> None:
        """Leaves nothing of these vehicles, so that others can take their places."""
        self._reserve(0)
        s, leaving = self.state, np.zeros(len(self.state.caches), np.bool_)
        leaving[caches] = True
        with self._updater.reporting():
            caching.empty(s, now_s, leaving)
        self._updater.restart(caches)
        transfers.cancel(s, leaving)
        s.cpu_free_s[caches] = -np.inf
        if self.run["has_scores"]:
            owner = split_keys(s.score_keys)[0]
            kept = (owner == ANY_CACHE) | ~leaving[owner]
            self.state = s._replace(score_keys=s.score_keys[kept], score_values=s.score_values[kept])

    def prefetch(self, now_s: float, links: Links, copies: Copies, size_bytes: Array) -> tuple[int, float]:
        """Returns backhaul bytes and joules, and zeroes the size of each order that turns out to be void."""
        self._reserve_transfers(now_s, len(copies))
        with self._updater.reporting():
            return serving.prefetch_copies(
                self.state, self.model, self.columns, links, now_s, copies.cache, copies.item, size_bytes
            )

    def set_scores(self, seen: Observation, scores: Scores) -> None:
        self.state = self.state._replace(score_keys=np.zeros(0, np.int64), score_values=np.zeros(0))  # To make room.
        values = np.require(scores.in_order(scores.value), requirements="W")
        self.state = self.state._replace(score_keys=scores.keys.copy(), score_values=values)
        self.state.caches["default_score"] = 0 if scores.default is None else scores.default
        self.state.caches["per_request"] = 0 if scores.per_request is None else scores.per_request
        self.run["has_scores"] = True
        held = seen.contents
        with self._updater.reporting():
            caching.rescore(self.state, seen.time_s, held.cache, held.item, scores.of_all(held))

    def set_task_rule(self, rule: TaskRule | None) -> None:
        self.run["has_task_rule"] = rule is not None
        if rule is not None:
            axes, first = np.zeros(len(TASK_FEATURES), st.AXIS), 0
            for axis, (name, cuts) in enumerate(rule.cuts.items()):
                axes[TASK_FEATURES.index(name)] = first, first + len(cuts), np.prod(rule.offload.shape[axis + 1 :])
                first += len(cuts)
            cuts = np.concatenate([np.zeros(0), *rule.cuts.values()])
            self._rules = self._rules._replace(
                axes=axes, cuts=cuts, offload=rule.offload.flatten(), keep=rule.keep.flatten()
            )

    def set_task_table(self, now_s: float, table: TaskTable | None) -> None:
        if table is None and not len(self._rules.reservations):
            return
        self._merge_lanes(now_s)
        table = table or TaskTable()
        order = table.rows_at(np.arange(len(table)))
        reservations, edge = np.zeros(len(table), st.RESERVATION), table.cache[order]
        reservations["cpu_share"], reservations["free_s"] = table.cpu_share[order], self.state.cpu_free_s[edge]
        reservations["keep"] = True if table.keep is None else table.keep[order]
        common = 1.0 - np.bincount(edge, reservations["cpu_share"] * self.run["policy_offloads"], self.run["edges"])
        common[common < LEAST_CPU_SHARE] = 0
        self._rules = self._rules._replace(
            reservation_keys=table.keys.copy(), reservations=reservations, common_share=common
        )

    def _merge_lanes(self, now_s: float) -> None:
        """Each divided CPU first does all the work that it owes, at full speed, so no cycle is promised twice."""
        rules, free_s = self._rules, self.state.cpu_free_s[: self.run["edges"]]
        in_lanes_s = rules.reservations["cpu_share"] * np.maximum(rules.reservations["free_s"] - now_s, 0)
        owed_s = rules.common_share * np.maximum(free_s - now_s, 0)
        owed_s += np.bincount(split_keys(rules.reservation_keys)[0], in_lanes_s, len(free_s))
        np.copyto(free_s, now_s + owed_s, where=rules.common_share < 1)

    def take_evictions(self) -> Array:
        evictions = self.state.evictions[: self.run["evictions"]].copy()
        self.run["evictions"] = 0
        return evictions

    def _reserve_transfers(self, now_s: float, copies: int) -> None:
        """Makes room for this many new copies, and for their transfers."""
        self._reserve(copies)
        self.state = self._transfers.with_room(self.state, now_s, copies, self._served / self._workload.requests)

    def _reserve(self, copies: int) -> None:
        """Makes room for this many new copies, since kernels cannot allocate."""
        s, run = self.state, self.run
        needed = int(run["rows_live"]) + copies + 1
        if needed > len(s.rows):
            s = s._replace(rows=grown(s.rows, needed))
            self._updater.reserve(len(s.rows))
        # Most new copies take the place of old ones.
        if s.network and (length := rows.buckets_for(int(run["rows_live"]) + copies // 8)) > len(s.buckets):
            s = s._replace(buckets=np.zeros(length, np.int32))
            rows.rehash(s)
        if run["observed"] and (logged := int(run["evictions"])) + needed > len(s.evictions):
            # Few of these are ever written, and a page that is not takes no memory.
            s = s._replace(evictions=grown(s.evictions[:logged], 2 * (logged + needed)))
        self.state = s
