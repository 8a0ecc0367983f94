"""Measures the skew of item popularity, and how fast popularity drifts."""

from typing import NamedTuple

import numpy as np

from cachebench.arrays import Array

_LEAST_COUNT, _LEAST_RANKS = 5, 10
_LEAST_WINDOW, _WINDOWS, _LEAST_WINDOWS, _STARTS = 500, 1024, 6, 32


def zipf_slope(counts: Array) -> float | None:
    """Estimates the Zipf exponent a in count ~ rank^-a, by a log-log least-squares fit at log-spaced ranks.

    Items with few requests are left out, because their counts are mostly noise.
    """
    ranked = np.sort(counts[counts >= _LEAST_COUNT])[::-1]
    if len(ranked) < _LEAST_RANKS:
        return None
    rank = np.unique(np.geomspace(1, len(ranked), 100).round().astype(int))
    return float(-np.polyfit(np.log(rank), np.log(ranked[rank - 1]), 1)[0])


class Drift(NamedTuple):
    """How fast the most popular items lose their share of the requests."""

    window_requests: int
    """The number of requests in each window of the trace."""
    half_life_requests: float | None
    """The requests after which the share has halved, or None if it does not halve within half the trace."""
    half_life_s: float | None
    """The same half-life in seconds."""
    kept: float
    """The fraction of their share that the popular items still have after half the trace."""


def drift(item: Array, time_s: Array) -> Drift | None:
    """Follows the most requested tenth of a window's items through later windows. Returns None for too little data.

    Their later share is compared with their share in the next window. Their share in their own window would be too
    high, because chance helped to select them.
    """
    width = max(_LEAST_WINDOW, len(item) // _WINDOWS)
    if (windows := len(item) // width) < _LEAST_WINDOWS:
        return None
    window, start_s = item[: windows * width].reshape(windows, width), time_s[: windows * width : width]
    lags = np.unique(np.geomspace(1, windows // 2, 32).round().astype(int))
    starts = np.unique(np.linspace(0, windows - 1 - lags[-1], _STARTS).astype(int))
    served, is_favourite = np.zeros(len(lags)), np.zeros(int(item.max()) + 1, np.bool_)
    for start in starts:
        items, counts = np.unique(window[start], return_counts=True)
        favourites = items[np.argsort(-counts, kind="stable")[: max(1, len(items) // 10)]]
        is_favourite[favourites] = True
        served += is_favourite[window[start + lags]].sum(axis=1)
        is_favourite[favourites] = False
    if served[0] < 100:
        return None
    kept = served / served[0]
    if kept.min() > 0.5:
        return Drift(width, None, None, float(kept[-1]))
    after = int((kept <= 0.5).argmax())
    lag_s = np.median(start_s[starts[:, None] + lags] - start_s[starts + 1, None], axis=0)
    requests, seconds = (
        float(np.interp(0.5, kept[[after, after - 1]], axis[[after, after - 1]]))
        for axis in ((lags - 1) * width, lag_s)
    )
    return Drift(width, requests, seconds, float(kept[-1]))
