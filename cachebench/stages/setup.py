"""What a component is told when it is built."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from cachebench.arrays import Array, read_only
from cachebench.errors import InputError
from cachebench.network.costs import Costs
from cachebench.stages.weights import Weights
from cachebench.workload.trace import TrueRates

if TYPE_CHECKING:
    import torch


@dataclass(frozen=True)
class Future:
    """The whole run, for oracles. All but `item_ids` and `user_ids` have a row for each request."""

    _times: Callable[[], Array]
    _sizes: Array
    item: Array
    user: Array
    cell: Array
    vehicle: Array
    """The cache of the requester's vehicle, or -1."""
    true_rates: TrueRates | None
    """Of a generated workload, in the generator's own ids."""
    item_ids: Array
    """The generator's or the file's id for each item number."""
    user_ids: Array

    # These two are built on first use, since an oracle that does without them may be run on a very long trace.
    @cached_property
    def time_s(self) -> Array:
        return read_only(self._times())

    @cached_property
    def size_bytes(self) -> Array:
        return read_only(self._sizes.astype(np.int64, copy=False))


@dataclass(frozen=True)
class Setup:
    """What stays the same through a run. Caches are numbered edge nodes first, then vehicles."""

    edges: int
    capacity_bytes: Array
    """(caches,)"""
    unit_bytes: int
    """What an updater's sizes are counted in: the one size of all objects, or else 1."""
    edge_xy: Array
    """(edges, 2) in metres. A terminal's cell is its nearest edge node."""
    neighbours: Array
    """(edges, k): the edge nodes that each is wired to, padded with -1."""
    costs: Costs
    """For the functions of `cachebench.network.costs`."""
    v2v_bps: float
    """The rate between two terminals at half the radio's range, without fading."""
    slot_s: float
    energy_weight: float
    prefetch_budget: float
    policy_offloads: bool
    """False where the run gives every policy the default offloading rule."""
    shares_downloads: bool
    """Whether nearby vehicles and neighbouring edge nodes supply downloads, as `cooperation` says."""
    shares_results: bool
    """Likewise for the results of tasks."""
    has: frozenset[str]
    """What the workload really has, of: time, size, user, rating, use_time, use_count, location, deadline, tasks."""
    device: str
    rng: np.random.Generator
    """This component's own stream. Seed every other source of randomness from it."""
    log: Callable[[str, float], None]
    """Records a named number, such as a loss, in the results."""
    note: Callable[[str], None]
    """Adds a sentence to the results, such as what the component had to do without."""
    future: Future | None
    """Only for a component that declares itself an oracle."""
    weights: Weights = field(default_factory=Weights)
    """To start from, for a stage that has a `weights` method. Empty unless it has been trained."""
    frozen: bool = False
    """The stage must then leave its weights as they are, and need not explore. It still follows the requests."""

    @property
    def caches(self) -> int:
        return len(self.capacity_bytes)

    def capacity(self, cache: int) -> int:
        """In the updaters' unit."""
        return int(self.capacity_bytes[cache]) // self.unit_bytes

    def shares(self, is_task: Array) -> Array:
        """Whether nearby vehicles and neighbouring edge nodes supply each of these items."""
        return np.where(is_task, self.shares_results, self.shares_downloads)

    def torch_device(self) -> torch.device:
        import torch

        if self.device == "cuda" and not torch.cuda.is_available():
            raise InputError("device=cuda, but torch finds no GPU here. Use device=cpu, or a CUDA build of torch.")
        return torch.device(self.device)
