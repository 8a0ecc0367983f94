"""The large columns of a workload (each request's time, item and size), and the catalogue of items."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from cachebench.arrays import Array
from cachebench.workload.numbering import Numbering
from cachebench.workload.ordering import number
from cachebench.workload.trace import Attributes, Trace


@dataclass(frozen=True)
class Catalogue:
    """The catalogue has one row for each item. Items are numbered in the order in which they become known."""

    ids: Array
    size_bytes: Array
    """The size of what a cache would hold, as first seen: the download itself, or a task's result."""
    input_bytes: Array
    cycles: Array
    """The CPU cycles of a computing task, or 0 for a download."""
    deadline_s: Array
    features: Array
    published_s: Array | None
    stated_bytes: Array | None = None
    """Each item's first size that the trace states, or 0 if it states none. Set only if some sizes were filled in."""

    @property
    def stated_sizes(self) -> Array:
        """The sizes whose sum is the base of a capacity that is given as a percentage."""
        return self.size_bytes if self.stated_bytes is None else self.stated_bytes


class RequestBatch(NamedTuple):
    """The columns of a batch of consecutive requests."""

    time_s: Array
    item: Array
    size_bytes: Array
    deadline_s: Array
    """The deadlines by item number. They are valid at least for the items requested so far."""


BatchReader = Callable[[int, int], RequestBatch]
"""A function that returns the requests in `range(first, stop)`. Each call must begin where the last one ended."""


@dataclass(frozen=True)
class Demand:
    """The time, item and size of every request, held in full, with the catalogue."""

    time_s: Array
    item: Array
    size_bytes: Array
    catalogue: Catalogue

    def times(self, first: int, stop: int) -> Array:
        return self.time_s[first:stop]

    def reader(self) -> BatchReader:
        return lambda first, stop: RequestBatch(
            self.times(first, stop), self.item[first:stop], self.size_bytes[first:stop], self.catalogue.deadline_s
        )


@dataclass
class PendingDemand:
    """A lazy `Demand` for downloads, which builds each column when it is first accessed.

    A run that only calls `reader` never builds a whole column, so its memory grows with the number of items and not
    with the number of requests.
    """

    trace: Trace
    """The trace, already sorted by time."""
    sizes: Array | None
    """Each request's size, as positive integers of any dtype. If None, every item has `object_bytes`."""
    object_bytes: int
    untimed_rate_hz: float
    deadlines: Callable[[], Callable[[int], Array]]
    """A factory that starts the random stream of deadlines. Its result draws the deadlines of the next n items."""
    stated_bytes: Array | None = None
    """The value for `Catalogue.stated_bytes`."""

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickles as a complete `Demand`, so that the runs that load it do not each build the columns again."""
        return Demand, (self.time_s, self.item, self.size_bytes, self.catalogue)

    @cached_property
    def numbered(self) -> tuple[Array, Array | None, Attributes]:
        return number(self.trace.item, self.trace.items)

    @cached_property
    def time_s(self) -> Array:
        return self.times(0, len(self.trace.item))

    @property
    def item(self) -> Array:
        return self.numbered[0]

    @cached_property
    def size_bytes(self) -> Array:
        return self._sizes(0, len(self.trace.item))

    @cached_property
    def catalogue(self) -> Catalogue:
        _, first, items = self.numbered
        count = len(items.ids)
        size_bytes = constant(self.object_bytes, count)
        if self.sizes is not None and first is not None:
            size_bytes = self.sizes[first].astype(np.int64)
        elif self.sizes is not None and items.size_bytes is not None:
            size_bytes = items.size_bytes
        return Catalogue(
            ids=items.ids,
            size_bytes=size_bytes,
            input_bytes=constant(0, count),
            cycles=constant(0.0, count),
            deadline_s=self.deadlines()(count),
            features=features_of(items),
            published_s=items.published_s,
            stated_bytes=self.stated_bytes,
        )

    def times(self, first: int, stop: int) -> Array:
        return times_of(self.trace.time_s, self.untimed_rate_hz, first, stop)

    def _sizes(self, first: int, stop: int) -> Array:
        given = self.sizes
        return constant(self.object_bytes, stop - first) if given is None else given[first:stop].astype(np.int64)

    def reader(self) -> BatchReader:
        if "numbered" in vars(self) or self.trace.items is not None:
            item, deadline_s = self.item, self.catalogue.deadline_s
            return lambda first, stop: self._batch(first, item[first:stop], deadline_s)
        numbering, draw, deadline_s = Numbering(self.trace.item), self.deadlines(), np.empty(len(self.trace.item))

        def read(first: int, stop: int) -> RequestBatch:
            before, item = numbering.count, numbering.take(np.empty(stop - first, np.int32))
            deadline_s[before : numbering.count] = draw(numbering.count - before)
            return self._batch(first, item, deadline_s)

        return read

    def _batch(self, first: int, item: Array, deadline_s: Array) -> RequestBatch:
        return RequestBatch(
            self.times(first, first + len(item)), item, self._sizes(first, first + len(item)), deadline_s
        )


def times_of(given: Array | None, untimed_rate_hz: float, first: int, stop: int) -> Array:
    return np.arange(first, stop) / untimed_rate_hz if given is None else given[first:stop].astype(np.float64)


def constant(value: object, count: int) -> Array:
    """Returns a read-only column that repeats one value and takes no memory."""
    return np.broadcast_to(np.asarray(value), count)


def features_of(attributes: Attributes) -> Array:
    return (
        np.zeros((len(attributes.ids), 0), np.float32)
        if attributes.features is None
        else attributes.features.astype(np.float32)
    )
