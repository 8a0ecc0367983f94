"""How requests spread over items, and how fast that changes."""

from typing import NamedTuple

import numpy as np

from cachebench.arrays import Array

_LEAST_COUNT, _LEAST_RANKS = 5, 10
_LEAST_WINDOW, _WINDOWS, _LEAST_WINDOWS, _STARTS = 500, 1024, 6, 32


def zipf_slope(counts: Array) -> float | None:
    """The a in count ~ rank^-a, by least squares on logarithms at evenly spread log ranks.

    Items with few requests are left out, because their counts are mostly chance.
    """
    ranked = np.sort(counts[counts >= _LEAST_COUNT])[::-1]
    if len(ranked) < _LEAST_RANKS:
        return None
    rank = np.unique(np.geomspace(1, len(ranked), 100).round().astype(int))
    return float(-np.polyfit(np.log(rank), np.log(ranked[rank - 1]), 1)[0])


class Drift(NamedTuple):
    window_requests: int
    half_life_requests: float | None
    """None if the favourites keep over half their share for as long as the trace can show."""
    half_life_s: float | None
    kept: float
    """Of their share, after half the trace."""


def drift(item: Array, time_s: Array) -> Drift | None:
    """Follows each window's favourites, its most requested tenth of items, through later windows.

    Their share is compared with that in the next window, and not in their own, where chance has helped to choose them.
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
