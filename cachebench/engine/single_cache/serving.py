"""Serving where there is one cache, and no radio, tasks, transfers or plans.

A request's delay and energy then follow from its size and whether it hit, so they are worked out in a pass of their
own, on any core.
"""

import numpy as np

from cachebench.arrays import Array
from cachebench.engine import caching, routes, rows
from cachebench.engine.routes import CLOUD, OWN_EDGE
from cachebench.engine.serving import write_outcome
from cachebench.engine.state import Columns, Model, State
from cachebench.jit import array_at, as_index, claim, inline, kernel, prefetch
from cachebench.network import costs

_AHEAD = 12
# So many stay in the processor's cache.
_FEW_ROWS = 8192
_BYTE = np.dtype(np.uint8)


@inline
def pass_through(s: State, model: Model, w: Columns, first: int, found: Array) -> None:
    """Shows the cache the requests of `w`, which begin at `first`. `found` gets 1 for each hit and 0 for each miss."""
    run, access_bps = s.run[0], model.costs.access_bps
    large = run.rows_live > _FEW_ROWS
    for k in range(len(found)):
        k = as_index(k)
        # Another core had these last.
        claim(found, k + 256)
        prefetch(w.item, k + 512)
        if k + 2 * _AHEAD < len(found):
            prefetch(s.buckets, w.item[k + 2 * _AHEAD])
            if large:
                soon = rows.find(s, 0, w.item[k + _AHEAD])
                prefetch(s.rows, soon)
                prefetch(array_at(s.port[0].rows, 0, _BYTE), soon * s.port[0].row_bytes)
        caching.describe_request(s, w, k, False)
        s.port[0].event.request = first + k
        # On one link the mean cost is that of the mean size. So only this sum is left if the updater reads no cost.
        run.requested_bytes += w.size_bytes[k]
        mean = routes.from_cloud(model, run.requested_bytes / (first + k + 1), access_bps)
        caching.describe_cost(s, routes.from_cloud(model, w.size_bytes[k], access_bps), mean)
        found[k] = caching.offer(s, 0, w.item[k], w.size_bytes[k], 0.0, 0, False)


for_compiled = kernel(pass_through)
# Taking the GIL for each call would cost as much as the call.
for_python = kernel(pass_through, nogil=False)


@kernel
def price(model: Model, size_bytes: Array, found: Array, outcomes: Array) -> None:
    """Works out both answers and picks one, because a branch on a hit could not be predicted."""
    for k in range(len(found)):
        size, hit = size_bytes[as_index(k)], found[as_index(k)] > 0
        uncached = routes.from_cloud(model, size, model.costs.access_bps)
        cached = costs.from_edge(model.costs, size, model.costs.access_bps)
        cost = hit * cached[0] + (1 - hit) * uncached[0], hit * cached[1] + (1 - hit) * uncached[1]
        write_outcome(outcomes[as_index(k)], CLOUD + hit * (OWN_EDGE - CLOUD), False, size * (not hit), cost, uncached)
