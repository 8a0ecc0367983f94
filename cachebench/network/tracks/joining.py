"""Decides, once before the run, how a workload's users and clock relate to those of the tracks."""

from typing import NamedTuple

import numpy as np

from cachebench.arrays import Array
from cachebench.errors import InputError
from cachebench.network.tracks.fixes import Fixes
from cachebench.network.tracks.outliers import MIN_GAP_S, main_period
from cachebench.network.tracks.presence_schedule import PresenceSchedule
from cachebench.workload.prepare import Workload

_JOIN = "scenario.tracks.join"


class Join(NamedTuple):
    """The mapping of a workload's users to tracks, and of its clock to theirs."""

    track_of_user: Array | None
    """Each user's track, or -1 for a user who has none.

    The whole field is None under the rule `seats`, by which a user rides with whoever occupies a terminal slot that is
    chosen by the seed, regardless of ids.
    """
    origin: int
    """The tick of the run at which the tracks begin."""
    repeats: bool
    notes: tuple[str, ...]


def join(
    workload: Workload, traced: bool, fixes: Fixes, schedule: PresenceSchedule, rule: str | None, tick_s: float
) -> Join:
    time_s = workload.time_s
    first, last = (int(np.floor(time_s[main_period(time_s)][at] / tick_s)) for at in (0, -1))
    start, stop = schedule.origin, schedule.origin + schedule.length
    same_clock = traced and "time" in workload.has and first < stop and last >= start
    track = _tracks_of(workload, fixes) if traced and "user" in workload.has and rule != "seats" else np.zeros(0, int)
    named = np.count_nonzero(track >= 0)
    matching = f"{named:,} of the {len(track):,} users have a track with their id"
    if rule == "ids" and not named:
        raise InputError(
            f"{_JOIN}=ids, but no user of the trace has the id of a track, such as {str(fixes.names[0])!r}. "
            "Check columns.user, or leave it out."
        )
    # Many files use small integers as ids and clocks that start at 0, so a partial match may be a coincidence.
    outside = len(time_s) - int(np.diff(np.searchsorted(time_s, [start * tick_s, stop * tick_s]))[0])
    covered = same_clock and 2 * outside <= len(time_s)
    by_ids = rule == "ids" or (named > 0 and covered and 2 * named >= len(track))
    if by_ids:
        notes = [f"Users are joined to tracks by id: {matching}. Whoever is off track is served at a seeded home."]
    else:
        notes = ["Users take seeded seats among the vehicles and persons that are on the tracks at each moment."]
        notes += [f"{matching}, which is taken for chance. If it is not, set {_JOIN}=ids."] * bool(named)

    origin, repeats = start if same_clock else first, not (by_ids and same_clock)
    if not same_clock:
        _refuse_idle_tracks(fixes, schedule, (time_s / tick_s - origin) % schedule.length, tick_s)
    clock = "The tracks keep their own clock" if same_clock else "The tracks are moved to start at the first request"
    plays = (last - origin) // schedule.length - (first - origin) // schedule.length + 1
    if repeats and plays > 1:
        clock += f", and play {plays:,} times, with new vehicles every {schedule.length * tick_s:,.10g} s"
    elif not repeats and outside:
        clock += f", on which {outside:,} requests come before or after them"
    return Join(track if by_ids else None, origin, repeats, (*notes, f"{clock}."))


def _refuse_idle_tracks(fixes: Fixes, schedule: PresenceSchedule, request_ticks: Array, tick_s: float) -> None:
    """Refuses tracks that, once shifted to the first request, leave most requests in a long gap with nobody present."""
    fix_s = np.sort(fixes.time_s)
    gap_s = np.diff(fix_s, append=fix_s[-1])
    before = np.searchsorted(fix_s, (schedule.origin + request_ticks) * tick_s, "right") - 1
    request_gap_s = gap_s[before]
    if 2 * np.count_nonzero(request_gap_s > max(MIN_GAP_S, schedule.absent_s)) > len(request_gap_s):
        at = before[request_gap_s.argmax()]
        raise InputError(
            f"most requests would find nobody on the tracks: after their first {at + 1:,} fixes, there is none for "
            f"{gap_s[at]:,.0f} s. Remove the fixes before that gap, or keep terminals present with "
            "scenario.tracks.absent_s."
        )


def _tracks_of(workload: Workload, fixes: Fixes) -> Array:
    """Returns the track with each user's id, or -1. If a vehicle and a person share an id, the vehicle is chosen."""
    tracks = {name: track for track, name in reversed(list(enumerate(fixes.names.tolist())))}
    ids, names = workload.user_ids.tolist(), workload.user_names or {}
    return np.array([tracks.get(names.get(one, str(one)), -1) for one in ids], np.int64)
