"""Inputs from which the head learns an item's appeal directly, without the graph network.

The TGN steps once in hundreds of requests, which is too late for a new item. These inputs are read at every plan.
"""

import numpy as np

from cachebench.arrays import Array, grown
from cachebench.stages import Observation
from cachebench_baselines.hazard.arrivals import USAGE

# These bring each input to the range of the head's others. Features are in standard deviations, and clipped.
_FEATURE_GAIN, _MOST_DEVIATIONS, _USAGE_GAIN = 1.5, 8, 5
# Longer feature vectors are projected to this length, because the head keeps many thousands of rows.
_MOST_FEATURES = 32


class ItemInputs:
    """Each item's features, its age since publication, and the usage of its latest request."""

    def __init__(self, first: Observation, slot_s: float) -> None:
        features, self._slot_s = first.items.features.shape[1], slot_s
        self._projection = np.eye(features, min(features, _MOST_FEATURES))
        if features > _MOST_FEATURES:
            # The seed is fixed, so that stored weights meet the same inputs.
            self._projection = np.random.default_rng(0).normal(0, features**-0.5, self._projection.shape)
        self.width = self._projection.shape[1] + 2 + len(USAGE)
        self._sums, self._known = np.zeros((2, features)), 0
        self._usage = np.zeros((0, len(USAGE)), np.float32)

    def of(self, seen: Observation, new: Array, item: Array) -> Array:
        """Takes in the `new` arrivals, and returns (items, width)."""
        features = seen.items.features
        added, self._known = features[self._known :].astype(np.float64), len(features)
        self._sums += added.sum(axis=0), np.square(added).sum(axis=0)
        self._usage = grown(self._usage, len(features))
        self._usage[new["item"]] = new["event"]["usage"]

        mean, mean_square = self._sums / self._known
        deviations = (features.take(item, axis=0) - mean) / np.sqrt(np.maximum(mean_square - mean**2, 1e-12))
        age = (seen.time_s - seen.items.known_s[item]) / self._slot_s
        columns = (
            _FEATURE_GAIN * deviations.clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS) @ self._projection,
            2 * np.log(np.minimum(age, 1e4) + 0.3) - 4,
            6 / (1 + age),
            _USAGE_GAIN * self._usage.take(item, axis=0),
        )
        return np.column_stack(columns).astype(np.float32)
