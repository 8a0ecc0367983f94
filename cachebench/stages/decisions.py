"""What the slot stages return. Tables are sparse: parallel arrays with a row for each (cache, item) that matters."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from cachebench.arrays import Array, chunks, split_keys
from cachebench.sorting import picked
from cachebench.stages.pairs import Pairs

ANY_CACHE = -1
LEAST_CPU_SHARE = 1e-6
TASK_FEATURES = ("speedup", "slack", "edge_cpu_s", "input_bytes", "earlier_requests")


def _no_numbers() -> Array:
    return np.zeros(0, np.int64)


def _no_values() -> Array:
    return np.zeros(0)


@dataclass(frozen=True)
class Copies(Pairs):
    """(cache, item) pairs."""

    cache: Array = field(default_factory=_no_numbers)
    item: Array = field(default_factory=_no_numbers)


@dataclass(frozen=True)
class Forecast(Copies):
    """Demand from each cache's own audience: everyone in an edge node's cell, or a vehicle's riders."""

    requests: Array = field(default_factory=_no_values)
    """Expected in the next slot, if it is a busy one. A pair with no row is expected to have none."""
    after_request: Array | None = None
    """(caches,): what one request from the audience, for an item with no row, would raise that item's demand to."""
    chance: Array | None = None
    """That there is any such request in the next slot. None means that requests are a Poisson process."""
    popularity: Array | None = None
    """A second estimate of `requests`, from a predictor that forecasts shares apart from counts."""
    use_time: Array | None = None
    """How long a request will be used, over the mean of all requests."""
    use_count: Array | None = None
    """How many times it will be used, over the mean."""
    rating: Array | None = None
    """The audience's expected rating, from 0 to 1."""


@dataclass(frozen=True)
class Scores(Copies):
    """What copies are worth. A row for ANY_CACHE stands for every cache that has no row of its own for the item."""

    value: Array = field(default_factory=_no_values)
    """Of holding the whole copy for one slot. Placers take it in the units of `Observation.price`."""
    default: Array | None = None
    """(caches,): the value of an item with no row, such as one first seen in mid-slot. None is 0."""
    per_request: Array | None = None
    """(caches,): what each request of average cost, seen after these scores, adds to a copy's value. None is 0."""

    def of(self, cache: Array, item: Array) -> Array:
        """The values that an updater would be shown for these pairs."""
        row = self.rows(cache, item)
        values = picked(self.value, row).astype(float, copy=False)
        if (unlisted := row < 0).any():
            cache, item = (np.broadcast_to(column, row.shape)[unlisted] for column in (cache, item))
            row = self.rows(np.full_like(cache, ANY_CACHE), item)
            default = 0 if self.default is None else self.default[cache]
            values[unlisted] = np.where(row >= 0, picked(self.value, row), default)
        return values

    def of_all(self, table: Pairs) -> Array:
        """`of` each row of a table, such as the contents, in the order that is quickest to look up."""
        values = np.empty(len(table))
        for part in chunks(len(table)):
            values[table.rows_at(np.arange(part.start, part.stop))] = self.of(*split_keys(table.keys[part]))
        return values


@dataclass(frozen=True)
class TaskRule:
    """What to do with any task that misses, even one never seen before: a grid over what is known when it arrives.

    `cuts` gives ascending thresholds for any of these features, and a value falls in bin `searchsorted(cuts, value)`:

    - speedup: the delay if computed locally over the delay if offloaded, both with their present queues
    - slack: the deadline over the shorter of those delays
    - edge_cpu_s: how long it would occupy the edge CPU
    - input_bytes
    - earlier_requests: for this task, anywhere

    The two boolean arrays have an axis of `len(cuts[name]) + 1` bins for each name, in the order of `cuts`.
    """

    cuts: Mapping[str, Array]
    offload: Array
    keep: Array
    """Whether the result is offered to the updaters of the caches that it passes through."""


@dataclass(frozen=True)
class TaskTable(Copies):
    """Where known tasks are computed if they miss. `cache` is the edge node of the requester's cell."""

    cpu_share: Array = field(default_factory=_no_values)
    """0 computes locally. From LEAST_CPU_SHARE to 1 offloads, to that much of the edge CPU, reserved even when idle.

    An edge node's shares add up to at most 1, and the tasks with no row queue for the rest.
    """
    keep: Array | None = None
    """As in `TaskRule`. None keeps every result."""


@dataclass(frozen=True)
class Plan:
    """The engine drops, then shows the updaters the new scores, then prefetches in the order given."""

    drop: Copies = field(default_factory=Copies)
    prefetch: Copies = field(default_factory=Copies)
    """Each is offered to the cache's updater, and is paid for even if declined.

    A copy already held is skipped, and so is a task's result that no cache within reach has ready.
    """
    tasks: TaskRule | None = None
    """It holds until the next plan. None is the default: offload if that is sooner, and keep every result."""
    task_table: TaskTable | None = None
    """It also holds until the next plan, and its rows come before `tasks`."""
