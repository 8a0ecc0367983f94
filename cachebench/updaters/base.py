"""The two ways to write an updater. Both get the same calls.

The engine gives each (cache, item) a row: a number from 1 that is reused once the item is gone. A row is resident, or
a ghost that takes no space and lets the updater remember an item. A request for a resident item calls `hit`. Any
other calls `miss`; then, if it is admitted, `evict` until the item fits, and `insert`; then `expire` until it returns
NO_ROW. A prefetch takes the path of a miss.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from cachebench.arrays import Array, Record, record
from cachebench.jit import inline
from cachebench.updaters.event import Event

if TYPE_CHECKING:
    from cachebench.stages import Setup

NO_ROW = 0
DECLINE, ADMIT, REMEMBER = 0, 1, 2


@inline
def as_ghost(row: int) -> int:
    """For `evict` to return: the item leaves the cache, and its row stays as a ghost."""
    return -row


class Updater(ABC):
    """An updater in plain Python. The engine builds one for each cache, and a new one for each vehicle that arrives."""

    def __init__(self, settings: Any, setup: Setup, cache: int) -> None:
        self.settings, self.setup, self.cache = settings, setup, cache

    def hit(self, row: int, event: Event) -> None:  # noqa: B027
        """A resident item is requested. It may still be on its way."""

    def miss(self, row: int, event: Event) -> int:
        """Returns ADMIT, DECLINE (the row is freed, even a ghost's) or REMEMBER (it is kept as a ghost).

        An item larger than the cache comes here too, and ADMIT then counts as DECLINE.
        """
        return ADMIT

    @abstractmethod
    def evict(self, row: int, event: Event) -> int:
        """Makes room for the newcomer `row`: forgets a resident row and returns it, or `as_ghost` of it.

        Returning the newcomer turns it away.
        """

    @abstractmethod
    def insert(self, row: int, event: Event) -> None:
        """The newcomer is now resident."""

    @abstractmethod
    def remove(self, row: int, event: Event) -> None:
        """The engine takes a resident item away, as when a placer drops it or a larger request replaces it."""

    def rescore(self, row: int, event: Event) -> None:  # noqa: B027
        """There are new scores. It is called for every resident and ghost row."""

    def expire(self, row: int, event: Event) -> int:
        """Forgets a ghost and returns its row, or returns NO_ROW. It follows misses and rescoring, with no `row`."""
        return NO_ROW


class CompiledUpdater:
    """An updater that numba compiles. One object serves all the caches.

    Write the calls of `Updater` as static methods that take `(cache, rows, row, event)`. `cache` is this cache's record
    of type `cache_type`. `rows` is an array of `row_type` that all caches share, and a new row is zeroed before `miss`
    or, if there is none, before `insert`. With a `table_type`, each call gets a fifth argument: the array that `start`
    returned. The calls cannot allocate, and the functions that they use are decorated with `checked`.
    """

    row_type: ClassVar[np.dtype[np.void]] = record(unused=np.int8)
    cache_type: ClassVar[np.dtype[np.void]] = record(unused=np.int8)
    table_type: ClassVar[Any] = None

    def __init__(self, settings: Any, setup: Setup) -> None:
        self.settings, self.setup = settings, setup

    def start(self, cache: Record, number: int) -> Array | None:
        """Sets up the zeroed record of the cache with this number, in Python. Returns its table, if it has one.

        It is called again, after `remove` for each resident, when another vehicle takes the place of one that has left.
        """
        return None
