"""What one request for an unexpected item is followed by. The machines see too few of these to be trusted with it."""

import numpy as np

from cachebench.arrays import Array, pair_keys
from cachebench.sorting import distinct, positions
from cachebench.stages import Requests, Setup

# For each plan. An echo is rare on many traces, so the estimate needs a long memory.
_KEEP = 0.99


class Echoes:
    def __init__(self, setup: Setup) -> None:
        self._is_vehicle = (np.arange(setup.caches) >= setup.edges).astype(int)
        self._watched = [np.zeros(0, np.int64)] * 2
        self._heard, self._chances = np.zeros((2, 2))

    def update(self, requests: Requests, unexpected: Array) -> Array:
        """(caches,): the share of all requests that has gone to the same item and cache until the next plan.

        `unexpected` marks such requests at the edge nodes. In a vehicle nearly any item is, so all count.
        """
        riding = requests.vehicle >= 0
        keys = pair_keys(requests.cell, requests.item), pair_keys(requests.vehicle, requests.item)[riding]
        heard = [
            np.count_nonzero(positions(watched, now) >= 0) for watched, now in zip(self._watched, keys, strict=True)
        ]
        self._heard = _KEEP * self._heard + heard
        self._chances = _KEEP * self._chances + [len(watched) * len(requests) for watched in self._watched]
        self._watched = [distinct(keys[0][unexpected]), distinct(keys[1])]
        shares: Array = (self._heard / np.maximum(self._chances, 1))[self._is_vehicle]
        return shares
