"""A set of small numbers that finds its highest in a few steps.

Each level has a bit for each word of the level below, set where that word is not zero. The words are the field `word`
of a range of a table's entries.
"""

import numpy as np

from cachebench.jit import as_index, leading_zeros
from cachebench.updaters import Array, Record, checked, record

TREE = record(levels=np.int64, starts=(np.int64, 6))


def lay_out(tree: Record, numbers: int, start: int) -> int:
    """Sets up a tree for the numbers below `numbers`, in the entries from `start`. Returns where those entries end."""
    while not tree.levels or numbers > 1:
        numbers = -(-numbers // 64)
        tree.starts[tree.levels] = start
        tree.levels, start = tree.levels + 1, start + numbers
    return start


@checked
def add(tree: Record, table: Array, number: int) -> None:
    for level in range(tree.levels):
        table[as_index(tree.starts[level] + (number >> 6))].word |= 1 << (number & 63)
        number >>= 6


@checked
def discard(tree: Record, table: Array, number: int) -> None:
    empty = 1
    for level in range(tree.levels):
        entry = table[as_index(tree.starts[level] + (number >> 6))]
        entry.word &= ~(empty << (number & 63))
        empty, number = int(entry.word == 0), number >> 6


@checked
def highest(tree: Record, table: Array) -> int:
    """The highest number in the set, which must not be empty."""
    number = 0
    for level in range(tree.levels - 1, -1, -1):
        number = (number << 6) + 63 - leading_zeros(table[as_index(tree.starts[as_index(level)] + number)].word)
    return as_index(number)
