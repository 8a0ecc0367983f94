"""Min-heaps of rows by `key`, with ties to the row whose key was set longest ago. A zeroed heap is empty.

Put `**HEAP_LINKS` in the row type and a `HEAP` field in the cache type. These are pairing heaps (Fredman, Sedgewick,
Sleator and Tarjan, 1986), which need no storage beyond the rows. Each operation takes amortised logarithmic time.
"""

import numpy as np

from cachebench.arrays import Array, Record, record
from cachebench.jit import as_index, checked
from cachebench.updaters.base import NO_ROW

# A raised key is only noted, in `key` and `stamp`. The row keeps its place by `placed_*` until it comes to the top.
HEAP_LINKS = {
    "key": np.float64,
    "stamp": np.int64,
    "placed_key": np.float64,
    "placed_stamp": np.int64,
    "child": np.int32,
    "sibling": np.int32,
    "above": np.int32,  # the previous sibling, or the parent of a first child
}
HEAP = record(clock=np.int64, root=np.int32, latest=np.int32)


@checked
def _meld(rows: Array, first: int, second: int) -> int:
    first, second = as_index(first), as_index(second)
    a, b = rows[first], rows[second]
    # Without a branch, which could not be predicted.
    swap = (b.placed_key < a.placed_key) | ((b.placed_key == a.placed_key) & (b.placed_stamp < a.placed_stamp))
    first, second = first + swap * (second - first), second + swap * (first - second)
    a, b = rows[first], rows[second]
    b.sibling, b.above = a.child, first
    if a.child:
        rows[as_index(a.child)].above = second
    a.child = second
    return int(first)


@checked
def _meld_children(rows: Array, row: int) -> int:
    """Pairs them from the left, then melds the pairs from the right."""
    child, pairs = as_index(rows[row].child), NO_ROW
    while child:
        pair, second = child, as_index(rows[child].sibling)
        child = as_index(rows[second].sibling) if second else NO_ROW
        if second:
            pair = _meld(rows, pair, second)
        rows[pair].sibling, pairs = pairs, pair
    root = NO_ROW
    while pairs:
        pair, pairs = pairs, as_index(rows[pairs].sibling)
        root = _meld(rows, root, pair) if root else pair
    return root


@checked
def _placed(rows: Array, row: int) -> int:
    node = rows[row]
    node.placed_key, node.placed_stamp, node.child = node.key, node.stamp, NO_ROW
    return row


@checked
def restore(heap: Record, rows: Array, row: int) -> None:
    """Puts back a row that was taken out, with the key and the age that it had."""
    _placed(rows, row)
    heap.root = _meld(rows, heap.root, row) if heap.root else row


@checked
def push(heap: Record, rows: Array, row: int, key: float) -> None:
    """Keys often come in ascending order. They then hang in a chain, from which each is popped in constant time."""
    heap.clock += 1
    rows[row].key, rows[row].stamp = key, heap.clock
    if heap.latest and rows[heap.latest].placed_key <= key:
        _meld(rows, heap.latest, _placed(rows, row))
    else:
        restore(heap, rows, row)
    heap.latest = row


@checked
def _cut(rows: Array, row: int) -> None:
    """Takes a row, with all below it, from its parent."""
    above, sibling = rows[row].above, rows[row].sibling
    if rows[above].child == row:
        rows[above].child = sibling
    else:
        rows[above].sibling = sibling
    if sibling:
        rows[sibling].above = above


@checked
def discard(heap: Record, rows: Array, row: int) -> None:
    children = _meld_children(rows, row)
    if row == heap.latest:
        heap.latest = NO_ROW
    if row == heap.root:
        heap.root = children
        return
    _cut(rows, row)
    if children:
        heap.root = _meld(rows, heap.root, children)


@checked
def update(heap: Record, rows: Array, row: int, key: float) -> None:
    """Gives a row of this heap a new key. The work of finding its place is left to later pops."""
    node = rows[row]
    heap.clock += 1
    node.key, node.stamp = key, heap.clock
    if key < node.placed_key:
        node.placed_key, node.placed_stamp = key, heap.clock
        if row != heap.root:
            _cut(rows, row)
            heap.root = _meld(rows, heap.root, row)


@checked
def lowest(heap: Record, rows: Array) -> int:
    """The row with the lowest key, or NO_ROW."""
    row: int = heap.root
    while row and rows[row].stamp != rows[row].placed_stamp:
        heap.root = _meld_children(rows, row)
        restore(heap, rows, row)
        row = heap.root
    return row


@checked
def pop_lowest(heap: Record, rows: Array) -> int:
    row = lowest(heap, rows)
    if row:
        heap.root = _meld_children(rows, row)
    if row == heap.latest:
        heap.latest = NO_ROW
    return row


@checked
def pop_unless_lower(heap: Record, rows: Array, newcomer: int) -> int:
    """Like `pop_lowest`, but returns `newcomer`, which is in no heap, if its `key` is lower than all in this one."""
    row = lowest(heap, rows)
    return pop_lowest(heap, rows) if row and rows[row].key <= rows[newcomer].key else newcomer
