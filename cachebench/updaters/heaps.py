"""Min-heaps of rows by `key`, with ties to the row whose key was set longest ago. A zeroed heap is empty.

Put `**HEAP_LINKS` in the row type and a `HEAP` field in the cache type. These are pairing heaps (Fredman, Sedgewick,
Sleator and Tarjan, 1986), which need no storage beyond the rows. Each operation takes amortised logarithmic time.
"""

import numpy as np

from cachebench.arrays import Array, Record, record
from cachebench.jit import as_index, checked
from cachebench.updaters.base import NO_ROW

# Increasing a key is lazy. `key` and `stamp` hold the current key and when it was set, but the heap is ordered by
# `placed_key` and `placed_stamp`, which catch up only when the row reaches the root.
HEAP_LINKS = {
    "key": np.float64,
    "stamp": np.int64,
    "placed_key": np.float64,
    "placed_stamp": np.int64,
    "child": np.int32,
    "sibling": np.int32,
    "above": np.int32,  # the previous sibling, or the parent of a first child
}
# `clock` counts the keys that were set, to stamp them. `latest` is the row pushed last, while it is in the heap.
HEAP = record(clock=np.int64, root=np.int32, latest=np.int32)


@checked
def _meld(rows: Array, first: int, second: int) -> int:
    """Merges two heaps, given by their roots, and returns the new root."""
    first, second = as_index(first), as_index(second)
    a, b = rows[first], rows[second]
    # The swap is arithmetic, because the CPU could not predict a branch here.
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
    """Merges a row's children into one heap and returns its root: in pairs from the left, then from the right."""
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
def _as_single_node(rows: Array, row: int) -> int:
    """Makes a row a heap of one node, ordered by its current key, and returns the row."""
    node = rows[row]
    node.placed_key, node.placed_stamp, node.child = node.key, node.stamp, NO_ROW
    return row


@checked
def restore(heap: Record, rows: Array, row: int) -> None:
    """Puts back a row that was popped or discarded, with the key and the tie-breaking age that it had."""
    _as_single_node(rows, row)
    heap.root = _meld(rows, heap.root, row) if heap.root else row


@checked
def push(heap: Record, rows: Array, row: int, key: float) -> None:
    """Adds a row with this key.

    Keys often arrive in ascending order. Each such row becomes a child of the one pushed before it, so that it is later
    popped in constant time.
    """
    heap.clock += 1
    rows[row].key, rows[row].stamp = key, heap.clock
    if heap.latest and rows[heap.latest].placed_key <= key:
        _meld(rows, heap.latest, _as_single_node(rows, row))
    else:
        restore(heap, rows, row)
    heap.latest = row


@checked
def _cut(rows: Array, row: int) -> None:
    """Detaches a row, with its subtree, from its parent."""
    above, sibling = rows[row].above, rows[row].sibling
    if rows[above].child == row:
        rows[above].child = sibling
    else:
        rows[above].sibling = sibling
    if sibling:
        rows[sibling].above = above


@checked
def discard(heap: Record, rows: Array, row: int) -> None:
    """Removes a row from this heap."""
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
    """Gives a row of this heap a new key. If the key rises, the row is moved only when it reaches the root."""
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
    """Returns the row with the lowest key without removing it, or NO_ROW if the heap is empty."""
    row: int = heap.root
    while row and rows[row].stamp != rows[row].placed_stamp:
        heap.root = _meld_children(rows, row)
        restore(heap, rows, row)
        row = heap.root
    return row


@checked
def pop_lowest(heap: Record, rows: Array) -> int:
    """Removes and returns the row with the lowest key, or returns NO_ROW if the heap is empty."""
    row = lowest(heap, rows)
    if row:
        heap.root = _meld_children(rows, row)
    if row == heap.latest:
        heap.latest = NO_ROW
    return row


@checked
def pop_unless_lower(heap: Record, rows: Array, newcomer: int) -> int:
    """Pops the row with the lowest key, unless the `key` of `newcomer` is lower still or the heap is empty.

    In those cases it returns `newcomer`, the incoming row, which must not be in a heap.
    """
    row = lowest(heap, rows)
    return pop_lowest(heap, rows) if row and rows[row].key <= rows[newcomer].key else newcomer
