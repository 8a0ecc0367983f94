"""Array types, and the few array operations that several layers share."""

from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
# One element of a structured array inside compiled code, where fields read as attributes.
Record: TypeAlias = Any

CHUNK = 1 << 15


def record(**fields: Any) -> np.dtype[np.void]:
    """An aligned record type: `record(size=np.int64, hits=np.int32)`."""
    return np.dtype(list(fields.items()), align=True)


def grown(array: Array, length: int, fill: float = 0) -> Array:
    """`array` itself if it has at least `length` rows, or else a copy at least twice as long, padded with `fill`."""
    if length <= len(array):
        return array
    larger = np.zeros((max(length, 2 * len(array)), *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    if fill:
        larger[len(array) :] = fill
    return larger


def read_only(array: Array) -> Array:
    """A view that cannot be written to."""
    view = array.view()
    view.flags.writeable = False
    return view


def sealed(array: Array) -> Array:
    """Makes the array itself read-only and returns it. The engine need not copy such a column of a stage's table."""
    array.flags.writeable = False
    return array


def pair_keys(first: Array, second: Array) -> Array:
    """One int64 for each pair of numbers, such as (cache, item), which sorts as the pairs do."""
    keys: Array = np.left_shift(first, 32, dtype=np.int64, casting="unsafe") + second
    return keys


def look_up(keys: Array, values: Array, wanted: Array, default: float = 0) -> Array:
    """The value of each wanted key. `keys` is sorted, has no duplicates, and may be of any type."""
    if not len(keys):
        return np.full(np.shape(wanted), default, values.dtype)
    at = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
    return np.where(keys[at] == wanted, values[at], default)


def split_keys(keys: Array) -> tuple[Array, Array]:
    """The pairs that `pair_keys` was given."""
    return keys >> 32, keys & 0xFFFFFFFF


def chunks(count: int) -> Iterator[slice]:
    """Cuts this many rows into slices small enough for their intermediate results to stay in the CPU cache."""
    return (slice(first, min(first + CHUNK, count)) for first in range(0, count, CHUNK))


def unit(vectors: Array) -> Array:
    """Scales each row to a length of 1. A row of zeros stays zero."""
    scaled: Array = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)
    return scaled
