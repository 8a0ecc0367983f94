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
from cachebench.jit import array_at, as_index, inline, kernel, prefetch, prefetch_for_write
from cachebench.network import costs

_LOOKAHEAD = 12
# So many stay in the processor's cache.
_FEW_ROWS = 8192
_BYTE = np.dtype(np.uint8)


@inline
def serve_block(s: State, model: Model, w: Columns, first: int, hits: Array) -> None:
    """Shows the cache the requests of `w`, which begin at `first`. `hits` gets 1 for each hit and 0 for each miss."""
    run, access_bps = s.run[0], model.costs.access_bps
    large = run.rows_live > _FEW_ROWS
    for k in range(len(hits)):
        k = as_index(k)
        # Another core had these last.
        prefetch_for_write(hits, k + 256)
        prefetch(w.item, k + 512)
        if k + 2 * _LOOKAHEAD < len(hits):
            prefetch(s.buckets, w.item[k + 2 * _LOOKAHEAD])
            if large:
                soon = rows.find(s, 0, w.item[k + _LOOKAHEAD])
                prefetch(s.rows, soon)
                prefetch(array_at(s.frame[0].rows, 0, _BYTE), soon * s.frame[0].row_bytes)
        caching.describe_request(s, w, k, False)
        s.frame[0].event.request = first + k
        # On one link the mean cost is that of the mean size. So only this sum is left if the updater reads no cost.
        run.requested_bytes += w.size_bytes[k]
        mean = routes.from_cloud(model, run.requested_bytes / (first + k + 1), access_bps)
        caching.describe_cost(s, routes.from_cloud(model, w.size_bytes[k], access_bps), mean)
        hits[k] = caching.offer(s, 0, w.item[k], w.size_bytes[k], 0.0, 0, False)


loop_for_compiled = kernel(serve_block)
# Taking the GIL for each call would cost as much as the call.
loop_for_python = kernel(serve_block, nogil=False)


@kernel
def write_outcomes(model: Model, size_bytes: Array, hits: Array, outcomes: Array) -> None:
    """Works out both answers and picks one, because a branch on a hit could not be predicted."""
    for k in range(len(hits)):
        size, hit = size_bytes[as_index(k)], hits[as_index(k)] > 0
        uncached = routes.from_cloud(model, size, model.costs.access_bps)
        cached = costs.from_edge(model.costs, size, model.costs.access_bps)
        cost = hit * cached[0] + (1 - hit) * uncached[0], hit * cached[1] + (1 - hit) * uncached[1]
        write_outcome(outcomes[as_index(k)], CLOUD + hit * (OWN_EDGE - CLOUD), False, size * (not hit), cost, uncached)
