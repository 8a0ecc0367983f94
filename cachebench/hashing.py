"""Integer hashes for compiled code: random draws that depend only on their keys, and hash-table buckets."""

from typing import Any

import numpy as np

from cachebench.jit import inline


@inline
def mix(key: Any, value: Any) -> Any:
    """64 random bits that depend only on the two integers (the SplitMix64 finaliser)."""
    bits = np.uint64(key) + np.uint64(value) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@inline
def uniform(bits: Any) -> Any:
    """Turns 64 random bits into a uniform number strictly between 0 and 1."""
    return (np.int64(bits >> np.uint64(12)) + 0.5) / 2.0**52


@inline
def bucket(key: Any, buckets: int) -> Any:
    """The hash bucket of an integer key. `buckets` is a power of two, at most 2^32."""
    bits = np.uint64(key) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(32))) * np.uint64(0xBF58476D1CE4E5B9)
    return np.int64(bits >> np.uint64(32)) & (buckets - 1)
