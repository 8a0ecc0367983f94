"""What the slot stages see: copies of what has happened, and nothing of what will.

Every request and every prefetch is a decision with a number of its own. A copy carries the number of the decision that
brought it, and hits and evictions report that number, so that a reward can be credited slots later.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from cachebench.arrays import Array
from cachebench.network.costs import Cost
from cachebench.sorting import picked
from cachebench.stages.pairs import Pairs
from cachebench.stages.slots import slot_of


def slot_starts(time_s: Array, slot_s: float) -> Iterator[int]:
    """Among times in order, the position of the first in each slot."""
    first = 0
    while first < len(time_s):
        yield first
        first += 1 + int(np.searchsorted(time_s[first + 1 :], (slot_of(float(time_s[first]), slot_s) + 1) * slot_s))


@dataclass(frozen=True)
class Requests:
    """The requests since the last plan, in order, and how each went. Every array has shape (n,)."""

    time_s: Array
    item: Array
    user: Array
    size_bytes: Array
    """Of the download, or of a task's result."""
    rating: Array
    """From 0 to 1. This and the next two are NaN where the workload has none."""
    use_time_s: Array
    use_count: Array
    deadline_s: Array
    """The request's own, or else its item's."""
    cell: Array
    vehicle: Array
    """The cache of the requester's vehicle, or -1."""
    served: Array
    """A `Served` value."""
    delay_s: Array
    energy_j: Array
    uncached_delay_s: Array
    """With no caches, no queues and the default offloading rule."""
    uncached_energy_j: Array
    decision: Array
    copy_decision: Array
    """Of the copy that answered, or -1."""
    local_s: Array
    """For a task that was computed, the delay that computing it locally would have had, with its queue. Else 0."""
    offload_s: Array
    """Likewise for offloading."""
    rule_index: Array
    """For a task that was computed under a `TaskRule`, its flat index in that rule's grid. Else -1."""

    def __len__(self) -> int:
        return len(self.item)

    def busy_slots(self, slot_s: float) -> int:
        """How many slots these requests fall in."""
        return sum(1 for _ in slot_starts(self.time_s, slot_s))


@dataclass(frozen=True)
class Evictions:
    """The copies that left a cache since the last plan."""

    cache: Array
    item: Array
    copy_decision: Array
    cause_decision: Array
    """The request or prefetch that needed the room, or -1 for a drop or a departed vehicle."""


@dataclass(frozen=True)
class Items:
    """The known items, by number: those published, or else those requested somewhere. It is updated in place."""

    size_bytes: Array
    """The latest size of what a cache would hold."""
    input_bytes: Array
    cycles: Array
    """0 for a download."""
    deadline_s: Array
    """That of its latest request, where requests have their own."""
    known_s: Array
    """When it was published, or else first requested."""
    available_s: Array
    """When a task's result first existed, or infinity; minus infinity for a download. See also `can_prefetch`."""
    features: Array
    """(items, d), where d may be 0."""

    def __len__(self) -> int:
        return len(self.size_bytes)


@dataclass(frozen=True)
class Users:
    """The users who have made a request, by number."""

    terminal: Array
    """Where each is now. On tracks and at sites this changes, and is updated in place."""
    features: Array
    """(users, d), where d may be 0."""

    def __len__(self) -> int:
        return len(self.terminal)


@dataclass(frozen=True)
class Terminals:
    """The vehicles, in the order of their caches, and then the pedestrians, as they are now.

    On tracks, each row is a berth, which a new arrival takes once it is vacant. Last come the homes of absent users.
    """

    id: Array
    """Of who is in this row, or -1 for nobody. A new one has an empty cache, and an id is never used again."""
    cache: Array
    """-1 for a pedestrian."""
    cell: Array
    xy: Array
    """(terminals, 2) in metres."""
    velocity: Array
    """(terminals, 2) in metres a second."""
    down_bps: Array
    """From its edge node, without fast fading."""
    up_bps: Array
    peers: Array
    """How many other vehicles are in radio range."""
    present: Array
    """False for one that is in no region or off its track, and for a vacant berth or a home. `cell` is then its home.

    An absent vehicle serves nobody, and an order to prefetch to it is void: nothing is sent, and nothing is spent.
    """


@dataclass(frozen=True)
class Contents(Pairs):
    """Every copy that holds space in a cache."""

    cache: Array
    item: Array
    size_bytes: Array
    ready_s: Array
    """When it arrived, or will."""
    decision: Array


@dataclass(frozen=True)
class Observation:
    time_s: float
    """The start of the slot being planned."""
    requests: Requests
    evictions: Evictions
    items: Items
    users: Users
    terminals: Terminals
    contents: Contents
    used_bytes: Array
    """(caches,)"""
    edge_backlog_s: Array
    """(edges,): the work queued at each edge CPU."""
    result_sources: Array
    """(edges, k): the edge nodes from which a task's result can reach each cell, padded with -1."""
    allowance_bytes: float
    """What this plan may spend on prefetches."""
    next_decision: int
    """The plan's first prefetch gets this number, and the others follow in order."""
    delay_price: float
    """(1 - energy_weight) over the mean uncached delay so far."""
    energy_price: float
    """energy_weight over the mean uncached energy so far."""

    def can_prefetch(self, cache: Array, item: Array) -> Array:
        """Whether each item has a source: a download has the cloud, and a result needs a ready copy at an edge node.

        A vehicle may also get a result from another that is passing, which this does not count on.
        """
        found: Array = self.items.cycles[item] == 0
        if len(task := np.flatnonzero(~found)):
            cell = np.concatenate([np.arange(len(self.result_sources)), self.terminals.cell])[cache[task]]
            row = self.contents.rows(self.result_sources[cell], item[task, None])
            found[task] = (picked(self.contents.ready_s, row, np.inf) <= self.time_s).any(axis=1)
        return found

    def price(self, cost: Cost) -> Array:
        """(delay, energy) as lost utility, in units where an average uncached request costs 1."""
        priced: Array = self.delay_price * cost[0] + self.energy_price * cost[1]
        return priced
