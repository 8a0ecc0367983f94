"""Works out from the tracks who is present when, and in which terminal slot.

A stay is the part of a track from an arrival to the next departure. Each stay occupies a terminal slot: a terminal
number, and for a vehicle a cache, that a later arrival reuses. Time is in ticks from the first fix, and the state at a
tick depends only on the fixes up to that tick.
"""

import heapq
from typing import NamedTuple

import numpy as np

from cachebench.arrays import Array, pair_keys
from cachebench.config.scenario import MAX_TERMINALS, TrackSettings
from cachebench.errors import InputError
from cachebench.jit import allocating_kernel
from cachebench.network.tracks.fixes import Fixes

_MAX_TICKS = 2**31 - 1
# A tolerance for rounding, in ticks. It keeps a fix at 0.3 s in the tick that starts at 3 * 0.1 s.
_ROUNDING = 1e-3
_MISSED_FIXES, _DEFAULT_DEPARTED_S = 3, 600.0


class FixRows(NamedTuple):
    """The fixes, sorted by terminal slot and then by time. `first_row` says where each terminal slot's fixes begin.

    A fix is valid from its `tick` to before `until`, or to the next fix if that comes sooner.
    """

    first_row: Array
    tick: Array
    until: Array
    xy: Array


class PresenceSchedule:
    """The stays of all tracks, numbered in order of arrival.

    `start`, `stop`, `track` and `terminal_slot` are indexed by stay. There are `terminal_slots` terminal slots, of
    which the first `vehicles` are for vehicles and the rest for persons.
    """

    def __init__(self, fixes: Fixes, settings: TrackSettings, tick_s: float) -> None:
        self.absent_s, self.departed_s = _timeouts(fixes, settings, tick_s)
        tick, until, gone = (
            np.ceil((fixes.time_s + after_s) / tick_s - _ROUNDING).astype(np.int64)
            for after_s in (0, self.absent_s, self.departed_s)
        )
        last_of_tick = np.append((np.diff(fixes.track) != 0) | (np.diff(tick) != 0), True)
        kept = np.flatnonzero(last_of_tick & (gone > tick))
        if not (until > tick).any():
            raise InputError(f"no track lasts until a tick of {tick_s:g} s begins. Lower scenario.tick_s.")
        self.origin = int(tick[kept].min())
        """The first tick, on the tracks' own clock."""
        tick, until, gone = (column[kept] - self.origin for column in (tick, until, gone))
        track, time_s, xy = fixes.track[kept], fixes.time_s[kept], fixes.xy[kept]
        self.length = int(until.max())
        if gone.max() > _MAX_TICKS:
            raise InputError(
                f"the tracks span {gone.max():,} ticks, and the limit is {_MAX_TICKS:,}. "
                "Check scenario.tracks.time_unit, or raise scenario.tick_s."
            )

        begins = np.insert((np.diff(track) != 0) | (tick[1:] > gone[:-1]), 0, True)
        firsts, later = np.flatnonzero(begins), np.flatnonzero(~begins)
        by_arrival = np.argsort(tick[firsts], kind="stable")
        number = np.argsort(by_arrival)
        self.start, self.track = tick[firsts][by_arrival], track[firsts][by_arrival]
        self.stop = gone[np.append(firsts[1:], len(tick)) - 1][by_arrival]
        walks, self.terminal_slot = fixes.is_person[self.track], np.empty(len(firsts), np.int64)
        self.terminal_slot[~walks], self.vehicles = _assign_terminal_slots(self.start[~walks], self.stop[~walks], 0)
        self.terminal_slot[walks], self.terminal_slots = _assign_terminal_slots(
            self.start[walks], self.stop[walks], self.vehicles
        )
        if self.terminal_slots > MAX_TERMINALS:
            raise InputError(f"the tracks hold {self.terminal_slots:,} at once, and the limit is {MAX_TERMINALS:,}.")

        velocity = np.zeros_like(xy)
        velocity[later] = (xy[later] - xy[later - 1]) / (time_s[later] - time_s[later - 1])[:, None]
        stay = number[begins.cumsum() - 1]
        order = np.argsort(pair_keys(self.terminal_slot[stay], tick))
        first_row = np.searchsorted(self.terminal_slot[stay][order], np.arange(self.terminal_slots + 1))
        self.rows = FixRows(first_row, tick[order], until[order], xy[order])
        self.velocity, self.stay = velocity[order], stay[order]
        self._by_terminal_slot, self._by_track = self._index(self.terminal_slot), self._index(self.track)

    @property
    def notes(self) -> tuple[str, ...]:
        loss = "then" if self.absent_s == self.departed_s else f"after {self.departed_s:g} s"
        return (
            f"At most {self.vehicles:,} vehicles are there at once. "
            f"One is absent after {self.absent_s:g} s without a fix, and {loss} loses its cache.",
        )

    def stay_in(self, terminal_slot: Array, tick: Array) -> Array:
        """Returns the stay that occupies each terminal slot at the given tick, or -1."""
        return self._find(self._by_terminal_slot, self.terminal_slot, terminal_slot, tick)

    def stay_of(self, track: Array, tick: Array) -> Array:
        """Returns the stay of each track at the given tick, or -1."""
        return self._find(self._by_track, self.track, track, tick)

    def _index(self, owner: Array) -> tuple[Array, Array]:
        keys = pair_keys(owner, self.start)
        order = np.argsort(keys)
        return keys[order], order

    def _find(self, index: tuple[Array, Array], owners: Array, owner: Array, tick: Array) -> Array:
        keys, order = index
        stay = order[np.searchsorted(keys, pair_keys(owner, tick.clip(0, _MAX_TICKS)), "right") - 1]
        return np.where((owners[stay] == owner) & (self.start[stay] <= tick) & (tick < self.stop[stay]), stay, -1)


def _timeouts(fixes: Fixes, settings: TrackSettings, tick_s: float) -> tuple[float, float]:
    """Returns the time without a fix after which a terminal is absent, and the time after which it has departed."""
    interval_s = fixes.interval_s or tick_s
    absent_s = settings.absent_s or (interval_s if fixes.simulated else _MISSED_FIXES * max(interval_s, tick_s))
    departed_s = settings.departed_s or max(absent_s, 0 if fixes.simulated else _DEFAULT_DEPARTED_S)
    if settings.absent_s and absent_s > departed_s:
        raise InputError("scenario.tracks.absent_s must not exceed scenario.tracks.departed_s.")
    return min(absent_s, departed_s), departed_s


def _assign_terminal_slots(start: Array, stop: Array, first: int) -> tuple[list[int], int]:
    """Gives each stay the lowest terminal slot, from `first` up, that is vacant when the stay begins.

    Returns those terminal slots, and the lowest one that was never used.
    """
    terminal_slots, unused = [], first
    vacant: list[int] = []
    taken: list[tuple[int, int]] = []
    for arrives, leaves in zip(start.tolist(), stop.tolist(), strict=True):
        while taken and taken[0][0] <= arrives:
            heapq.heappush(vacant, heapq.heappop(taken)[1])
        terminal_slots.append(heapq.heappop(vacant) if vacant else unused)
        unused += terminal_slots[-1] == unused
        heapq.heappush(taken, (leaves, terminal_slots[-1]))
    return terminal_slots, unused


@allocating_kernel
def positions_at(rows: FixRows, ticks: Array, absent_xy: Array) -> tuple[Array, Array]:
    """Returns, for each tick and terminal, the row of its valid fix and its position.

    A terminal with no valid fix has row -1, and its position in `absent_xy`.
    """
    row = np.full((len(ticks), len(absent_xy)), -1, np.int32)
    xy = np.empty((len(ticks), len(absent_xy), 2))
    after = rows.first_row[:-1].copy()
    for frame, tick in enumerate(ticks):
        xy[frame] = absent_xy
        for terminal_slot in range(len(after)):
            first, stop = rows.first_row[terminal_slot], rows.first_row[terminal_slot + 1]
            # Ticks are usually consecutive, so try advancing by one fix before falling back on binary search.
            at = after[terminal_slot] + (after[terminal_slot] < stop and rows.tick[after[terminal_slot]] <= tick)
            if (at < stop and rows.tick[at] <= tick) or (at > first and rows.tick[at - 1] > tick):
                at = first + np.searchsorted(rows.tick[first:stop], tick, "right")
            after[terminal_slot] = at
            if at > first and tick < rows.until[at - 1]:
                row[frame, terminal_slot] = at - 1
                xy[frame, terminal_slot, 0], xy[frame, terminal_slot, 1] = rows.xy[at - 1, 0], rows.xy[at - 1, 1]
    return row, xy
