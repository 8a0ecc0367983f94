"""Step 3.5: poses P5 and P6 as one problem, since downloads and results share storage, and carries out the answer."""

from dataclasses import replace

import numpy as np

from cachebench.arrays import Array
from cachebench.sorting import distinct, order_by
from cachebench.stages import Copies, Forecast, Observation, Placer, Plan, Scores, Setup, TaskTable
from cachebench.toolkit.backhaul import BackhaulLoad
from cachebench.toolkit.prefetch import slots_for_uses
from cachebench.toolkit.prices import Prices
from cachebench_minlp.audiences import Audiences
from cachebench_minlp.caching import Caching, considered_copies
from cachebench_minlp.computing import CommonLoad, Computing, considered_tasks
from cachebench_minlp.settings import MinlpSettings
from cachebench_minlp.solver.problem import make_problem
from cachebench_minlp.solver.search import solve


class Minlp(Placer):
    settings: MinlpSettings
    min_requests = 1

    def __init__(self, settings: MinlpSettings, setup: Setup) -> None:
        super().__init__(settings, setup)
        self._load, self._table = CommonLoad(setup), TaskTable()
        self._backhaul = BackhaulLoad(setup) if settings.misses_load else None
        setup.note(
            f"its gap is proven among the copies held, the {settings.candidates:,} best-scored new ones and "
            f"{settings.task_candidates:,} tasks in each cell. The rest are pruned."
        )

    def place(self, seen: Observation, forecast: Forecast, scores: Scores) -> Plan:
        s, setup = self.settings, self.setup
        if self._backhaul:
            self._backhaul.update(seen)
            seen = self._backhaul.as_usual(seen)
        horizon = max(s.horizon, slots_for_uses(seen, setup, forecast, s.trusted_uses))
        copies = considered_copies(seen, setup, scores, s.candidates)
        tasks = considered_tasks(seen, setup, forecast, s.task_candidates)
        item = distinct(copies.item, tasks.item)
        audiences, prices = Audiences(seen, setup, forecast, item, horizon), Prices(seen, setup, item)
        caching = Caching(seen, setup, s, copies, item, prices)
        computing = Computing(seen, setup, replace(s, horizon=horizon), tasks, audiences, item)
        options, miss = caching.options(self._backhaul), computing.miss(prices)
        uses, load = caching.uses(audiences, miss), self._load.update(seen, self._table)
        if self._backhaul and self._backhaul.is_shared:
            caching.add_congestion(options, uses, self._backhaul)
        if len(tasks):
            options = np.concatenate([options, computing.options(load)])
            uses.append(computing.uses(miss, len(copies)))

        # Options are ordered by item, with the edge nodes last, which keeps the solver's Cholesky factor sparse.
        of_item = np.concatenate([copies.item, tasks.item, np.full(setup.edges, -1)])[: len(options)]
        order = order_by(of_item, -options["resource"])
        number = order_by(order)
        demand, option, benefit = map(np.concatenate, zip(*uses, strict=True))
        capacity = np.append(setup.capacity_bytes, np.ones(setup.edges))
        problem = make_problem(options[order], demand, number[option], benefit, capacity, max(seen.allowance_bytes, 0))
        held = np.arange(len(options)) < len(seen.contents.item)
        solution = solve(problem, s.gap, s.node_limit, (held | options["required"])[order])

        chosen = solution.chosen[number]
        new = np.flatnonzero((chosen & ~held)[: len(copies)])
        self._table = computing.table(solution.shares[number][len(copies) :])
        setup.log("gap", solution.gap)
        setup.log("nodes", solution.nodes)
        setup.log("candidates", len(copies) - len(seen.contents.item))
        setup.log("reserved_cpu", self._table.cpu_share.sum() / setup.edges)
        prefetch = Copies(copies.cache[new], copies.item[new])
        drop = self._make_room(seen, scores, np.flatnonzero(held & ~chosen), prefetch) if s.drop else Copies()
        return Plan(drop, prefetch, task_table=self._table)

    def _make_room(self, seen: Observation, scores: Scores, unwanted: Array, prefetch: Copies) -> Copies:
        """Picks the copies to drop, from the held ones that the solution leaves out.

        The lowest scores per byte go first, and only until the prefetches fit.
        """
        contents, capacity_bytes = seen.contents, self.setup.capacity_bytes
        coming_bytes = np.bincount(prefetch.cache, seen.items.size_bytes[prefetch.item], len(capacity_bytes))
        excess_bytes = seen.used_bytes + coming_bytes - capacity_bytes
        unwanted = unwanted[excess_bytes[contents.cache[unwanted]] > 0]
        density = scores.of(contents.cache[unwanted], contents.item[unwanted]) / contents.size_bytes[unwanted]
        dropped = []
        for row in unwanted[np.argsort(density, kind="stable")].tolist():
            if excess_bytes[contents.cache[row]] > 0:
                excess_bytes[contents.cache[row]] -= contents.size_bytes[row]
                dropped.append(row)
        return Copies(contents.cache[dropped], contents.item[dropped])
