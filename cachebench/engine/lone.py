"""Serving where there is one cache, and no tasks, transfers or plans.

What a request costs then has no effect on the cache, so it is worked out in a pass of its own, on any core.
"""

import numpy as np

from cachebench.arrays import Array
from cachebench.engine import caching, routes, rows
from cachebench.engine.routes import CLOUD, OWN_EDGE
from cachebench.engine.serving import write_outcome
from cachebench.engine.state import Columns, Model, State
from cachebench.jit import array_at, claim, inline, kernel, natural, prefetch
from cachebench.network.links import Links, link_of

_AHEAD = 12
# So many stay in the processor's cache.
_FEW_ROWS = 8192
_BYTE = np.dtype(np.uint8)


@inline
def pass_through(s: State, w: Columns, first: int, found: Array) -> None:
    """Shows the cache the requests of `w`, which begin at `first`. `found` gets the size of each one's copy, or 0."""
    large = s.run[0].rows_live > _FEW_ROWS
    for k in range(len(found)):
        k = natural(k)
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
        found[k] = caching.offer(s, 0, w.item[k], w.size_bytes[k], 0.0, 0, False)


for_compiled = kernel(pass_through)
# Taking the GIL for each call would cost as much as the call.
for_python = kernel(pass_through, nogil=False)


@kernel
def price(model: Model, w: Columns, links: Links, first: int, found: Array, unit_bytes: int, outcomes: Array) -> None:
    """Works out both answers and picks one, because a branch on a hit could not be predicted."""
    for k in range(len(found)):
        request, copy_bytes = natural(first + k), found[natural(k)] * unit_bytes
        link, size_bytes, hit = link_of(links, request), w.size_bytes[natural(k)], copy_bytes > 0
        uncached = routes.from_cloud(model, size_bytes, link)
        held = max(copy_bytes, size_bytes * (not hit))
        cached, _, excess_bytes = routes.download(model, OWN_EDGE, size_bytes, held, link, 0.0, 0.0)
        cost = hit * cached[0] + (1 - hit) * uncached[0], hit * cached[1] + (1 - hit) * uncached[1]
        served, backhaul_bytes = CLOUD + hit * (OWN_EDGE - CLOUD), excess_bytes + size_bytes * (not hit)
        write_outcome(outcomes[natural(k)], served, False, backhaul_bytes, cost, uncached)
