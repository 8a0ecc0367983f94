"""Has the processor load what the coming requests will read, which is most of their cost. It changes nothing.

Each step follows what the one before it loaded, so a request is looked at three times before it is served.
"""

import numpy as np

from cachebench.arrays import Array, Record
from cachebench.engine import rows, transfers
from cachebench.engine.state import ROW, Columns, State, holder_bit
from cachebench.jit import array_at, inline, natural, prefetch
from cachebench.network.links import Links, link_of
from cachebench.updaters.lists import LIST

_STEP = 5
# So many stay in the processor's cache.
_FEW_BUCKETS = 1 << 19
_BYTE = np.dtype(np.uint8)
_ROW_BYTES = ROW.itemsize


def list_ends(states: Array | None, caches: int) -> Array:
    """For `State`. A compiled updater whose records by cache begin with a list mostly evicts from its old end."""
    if states is None or not states.dtype.names or (states.dtype[0].base.names or ())[:2] != LIST.names:
        return np.zeros((caches, 2), np.int32)
    return np.ndarray((caches, states.itemsize // 4), np.int32, states)


@inline
def look_ahead(s: State, w: Columns, links: Links, request: int) -> None:
    if request + 3 * _STEP < links.stop:
        # Among so many loads, the processor does not follow even these by itself.
        later = request + 16 * _STEP
        prefetch(links.link, (later - links.first) * links.step)
        prefetch(w.item, later)
        prefetch(w.time_s, later)
        prefetch(w.user, later)
        _first(s, links, link_of(links, request + 3 * _STEP), natural(w.item[request + 3 * _STEP]))
        _second(s, w, links, link_of(links, request + 2 * _STEP), natural(w.item[request + 2 * _STEP]))
        _third(s, links, link_of(links, request + _STEP), natural(w.item[request + _STEP]))


@inline
def _vehicle_or_cell(link: Record) -> int:
    """Loading a thing twice costs less than a branch."""
    return natural(max(link.vehicle, link.cell))


@inline
def _first(s: State, links: Links, link: Record, item: int) -> None:
    vehicle = _vehicle_or_cell(link)
    prefetch(s.items, item)
    # The own edge node's bucket lies between these.
    prefetch(s.buckets, rows.bucket_of(s, link.cell - 1, item))
    prefetch(s.buckets, rows.bucket_of(s, link.cell + 1, item))
    prefetch(s.buckets, rows.bucket_of(s, vehicle, item))
    prefetch(s.caches, vehicle)
    prefetch(s.rows, s.run[0].rows_used + 4 * _STEP)
    prefetch(s.list_ends[vehicle], 0)
    prefetch(links.peers.searches, link.visit)


@inline
def _second(s: State, w: Columns, links: Links, link: Record, item: int) -> None:
    cell, vehicle, facts = natural(link.cell), _vehicle_or_cell(link), s.items[item]
    _rows_of(s, cell, item)
    _rows_of(s, vehicle, item)
    if facts.cycles > 0:
        prefetch(w.input_bytes, item)
        for cache in (cell, vehicle):
            at = transfers.place_of(s.results, cache, item)
            prefetch(s.results, at)
            prefetch(s.results, at + 2)
    else:
        search = links.peers.searches[natural(link.visit)]
        prefetch(links.peers.candidates, search.first[0])
        prefetch(links.peers.candidates, search.first[1])


@inline
def _rows_of(s: State, cache: int, item: int) -> None:
    """The item's, and those that an insertion is likely to touch."""
    _row(s, rows.first_row(s, cache, item))
    _row(s, natural(s.list_ends[cache, 0]))
    _updaters_row(s, natural(s.list_ends[cache, 1]))


@inline
def _third(s: State, links: Links, link: Record, item: int) -> None:
    cell, vehicle, facts = natural(link.cell), _vehicle_or_cell(link), s.items[item]
    _victim_of(s, cell)
    _victim_of(s, vehicle)
    if len(s.buckets) > _FEW_BUCKETS:
        _row(s, rows.first_row(s, cell - 1, item))
        _row(s, rows.first_row(s, cell + 1, item))
        missing = rows.first_row(s, cell, item) | rows.first_row(s, vehicle, item) == 0
        if missing & (facts.vehicle_copies > 0) & (facts.cycles == 0):
            search, edges = links.peers.searches[natural(link.visit)], s.run[0].edges
            for part in range(2):
                for at in range(natural(search.first[part]), search.stop[part]):
                    cache = edges + links.peers.candidates[at]
                    word, bit = holder_bit(cache)
                    prefetch(s.buckets, rows.bucket_of(s, cache, item) * (facts.holders[word] & bit != 0))


@inline
def _victim_of(s: State, cache: int) -> None:
    """What evicting the likely victim would touch."""
    victim = s.rows[min(natural(s.list_ends[cache, 0]), len(s.rows) - 1)]
    prefetch(s.buckets, rows.bucket_of(s, cache, victim.item))
    prefetch(s.items, victim.item * (cache >= s.run[0].edges))


@inline
def _row(s: State, row: int) -> None:
    prefetch(s.rows, row)
    prefetch(array_at(np.int64(s.rows.ctypes.data), 0, _BYTE), (row + 1) * _ROW_BYTES - 1)
    _updaters_row(s, row)


@inline
def _updaters_row(s: State, row: int) -> None:
    prefetch(array_at(s.port[0].rows, 0, _BYTE), row * s.port[0].row_bytes)
