"""What all tables of (cache, item) pairs share: finding a pair's row."""

from functools import cached_property

from cachebench.arrays import Array, pair_keys, sealed
from cachebench.sorting import order_by, picked, positions


class Pairs:
    cache: Array
    item: Array

    def __len__(self) -> int:
        return len(self.item)

    @cached_property
    def _index(self) -> tuple[Array, Array | None]:
        """A table that is in order already needs no second array."""
        keys = pair_keys(self.cache, self.item)
        if (keys[1:] >= keys[:-1]).all():
            return sealed(keys), None
        order = order_by(self.cache, self.item)
        return sealed(keys.take(order)), sealed(order)

    @property
    def keys(self) -> Array:
        """The pairs' `pair_keys`, in ascending order."""
        return self._index[0]

    def in_order(self, column: Array) -> Array:
        """One of the table's columns, in the order of `keys`."""
        return column if (order := self._index[1]) is None else column.take(order)

    def rows_at(self, position: Array) -> Array:
        """The row of each of these positions in `keys`. -1 stays so."""
        return position if (order := self._index[1]) is None else picked(order, position, -1)

    def rows(self, cache: Array, item: Array) -> Array:
        """The row of each of these pairs, or -1."""
        return self.rows_at(positions(self.keys, pair_keys(cache, item)))
