"""Checks the learned weights that a stage returns."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from cachebench.arrays import Array
from cachebench.engine.validation.base import Illegal, as_array


def check_weights(weights: Mapping[str, Any], other_caches: Mapping[str, Array]) -> dict[str, Array]:
    """Returns copies of the weights, merged with those that the same updater gave for `other_caches`."""
    if not isinstance(weights, Mapping) or not all(isinstance(name, str) for name in weights):
        raise Illegal(f"returned {type(weights).__name__} from weights(); return a dict of arrays by name.")
    checked = dict(other_caches)
    for name, values in weights.items():
        array = as_array(values, f"the weights '{name}'")
        if array.dtype.kind not in "biuf" or array.itemsize > 8:
            raise Illegal(f"gave the weights '{name}' as {array.dtype}; they must be arrays of real numbers.")
        if np.isnan(array).any():
            raise Illegal(f"gave the weights '{name}' with a NaN; its training has diverged.")
        if name in other_caches and not np.array_equal(other_caches[name], array):
            raise Illegal(f"gave different weights called '{name}' for two caches; put the cache's number in the name.")
        checked[name] = array.copy(order="C")
    return checked


def check_unchanged(given: Mapping[str, Array], weights: Mapping[str, Array]) -> None:
    for name, array in weights.items():
        if name not in given or not np.array_equal(given[name], array):
            raise Illegal(f"changed its weights '{name}' in a frozen run; do not learn while setup.frozen is true.")
