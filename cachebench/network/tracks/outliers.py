"""Finds outliers: the few fixes and requests whose time or position must come from a faulty clock or GPS receiver."""

import numpy as np

from cachebench.arrays import Array
from cachebench.network.tracks.fixes import median_interval_s

TOP_SPEED_KMH = 500
# A shorter step is never an outlier, however brief. GPS noise is far below this distance.
_MIN_JUMP_M = 1000
_LONGEST_EXCURSION = 30
MIN_GAP_S, _MIN_GAP_INTERVALS = 600, 10
_MAX_OUTLIER_SHARE, _MIN_TIMES, _SHORTEST_TRUSTED = 0.05, 4, 3


def main_period(time_s: Array, track: Array | None = None, interval_s: float = 0) -> slice:
    """Returns the slice of these sorted times that remains without the outliers at either end.

    Outliers are few, and lie beyond a long gap. Either the gap is longer than the remaining times last, or, if each
    time's `track` is given, the outliers all belong to different tracks. `interval_s` is the usual time between fixes.
    """
    count = len(time_s)
    min_gap_s = max(MIN_GAP_S, _MIN_GAP_INTERVALS * interval_s)
    # Even a short series may have one outlier, provided that enough times remain to show its duration.
    most = max(int(count * _MAX_OUTLIER_SHARE), int(count > _MIN_TIMES))

    def leading_outliers(order: slice) -> int:
        """Counts the outliers at the start of the times when they are taken in this order."""
        ordered = time_s[order]
        found, gap_s = 0, np.abs(np.diff(ordered[: most + 1]))
        for last in np.flatnonzero(gap_s > min_gap_s).tolist():
            far = gap_s[last] > abs(ordered[-1 - most] - ordered[last + 1])
            if far or (track is not None and len(np.unique(track[order][found : last + 1])) > last - found):
                found = last + 1
        return found

    return slice(leading_outliers(slice(None)), count - leading_outliers(slice(None, None, -1)))


def mistimed(track: Array, time_s: Array) -> Array:
    """Marks the fixes whose times are outside `main_period`. Fixes are sorted by track and time."""
    order, outlier = np.argsort(time_s), np.ones(len(time_s), bool)
    interval_s = median_interval_s(track, time_s) or np.inf
    outlier[order[main_period(time_s[order], track[order], interval_s)]] = False
    return outlier


def jumps(track: Array, time_s: Array, xy: Array) -> Array:
    """Marks the fixes of short excursions that no vehicle could make. Fixes are sorted by track and time.

    Impossibly fast steps cut a track into pieces. The longest piece is trusted, and each other piece is compared with
    the nearest trusted one. A long piece is always kept, since it means that the receiver was stuck or that the id
    passed to another vehicle.
    """

    def impossible(one: Array, other: Array) -> Array:
        reach_m = np.maximum(np.abs(time_s[one] - time_s[other]) * TOP_SPEED_KMH / 3.6, _MIN_JUMP_M)
        too_far: Array = np.linalg.norm(xy[one] - xy[other], axis=-1) > reach_m
        return too_far

    row, new_track = np.arange(len(track)), np.diff(track) != 0
    jumped = impossible(row[1:], row[:-1]) & ~new_track
    first = np.flatnonzero(np.insert(new_track | jumped, 0, True))
    last = np.append(first[1:], len(track)) - 1
    owner, length, outlier = track[first], last - first + 1, np.zeros(len(first), bool)
    for one in np.unique(track[1:][jumped]):
        pieces = np.arange(*np.searchsorted(owner, [one, one + 1]))
        longest = pieces[length[pieces].argmax()]
        if length[longest] < _SHORTEST_TRUSTED:
            continue
        for outwards, near, far in (
            (pieces[pieces > longest], first, last),
            (pieces[pieces < longest][::-1], last, first),
        ):
            trusted = longest
            for piece in outwards:
                short = length[piece] <= _LONGEST_EXCURSION and 2 * length[piece] < length[longest]
                outlier[piece] = short and impossible(far[trusted], near[piece])
                trusted = trusted if outlier[piece] else piece
    return np.repeat(outlier, length)


def isolated(track: Array, xy: Array) -> Array:
    """Marks the fixes that lie far outside the area of the longer tracks, in tracks too short for `jumps` to judge."""
    short: Array = np.bincount(track)[track] < _SHORTEST_TRUSTED
    if short.mean() > _MAX_OUTLIER_SHARE:
        return np.zeros_like(short)
    low, high = xy[~short].min(axis=0), xy[~short].max(axis=0)
    reach_m = max(float(np.linalg.norm(high - low)), _MIN_JUMP_M)
    short[short] = np.linalg.norm(xy[short] - xy[short].clip(low, high), axis=1) > reach_m
    return short
