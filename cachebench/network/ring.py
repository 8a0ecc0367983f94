"""The ring road. A place on it is in turns, from 0 to 1, and is known in closed form at any time."""

import math
from typing import NamedTuple

import numpy as np

from cachebench.arrays import Array, record
from cachebench.config.scenario import ScenarioSettings
from cachebench.dice import stream
from cachebench.jit import allocating_kernel, inline
from cachebench.network.links import PEER

_VEHICLE = record(start=np.float64, laps_hz=np.float64, number=np.int64)
_PEERS_A_BATCH = 1 << 19
# The series of sin(x) / x in x squared, highest power first. Up to a right angle it is exact to the last digit.
_SINE = tuple((-1) ** k / math.factorial(2 * k + 1) for k in reversed(range(11)))


class _Lanes(NamedTuple):
    """The vehicles, with those that go one way before the others."""

    vehicles: Array
    bounds: Array
    mean_hz: Array
    spread_hz: float
    """The most that any differs from its lane's mean."""


class RingRoad:
    """A two-way ring road with evenly spaced edge nodes, on which everyone keeps a steady speed.

    Years without a request cost nothing.
    """

    def __init__(self, scenario: ScenarioSettings, seed: int) -> None:
        edges, terminals = scenario.edges, scenario.vehicles + scenario.pedestrians
        self._radius_m = edges * scenario.edge_spacing_m / (2 * np.pi)
        self.edge_xy = _on_circle(self._radius_m + scenario.roadside_m, np.arange(edges) / edges)
        self.neighbours = np.array(
            [sorted({(edge - 1) % edges, (edge + 1) % edges} - {edge}) for edge in range(edges)], np.int32
        )
        rng = stream(seed, "mobility")
        self._start = rng.random(terminals)
        kmh = np.where(np.arange(terminals) < scenario.vehicles, scenario.speed_kmh, scenario.walking_kmh)
        kmh = kmh * (1 + scenario.speed_spread * np.clip(rng.normal(size=terminals), -2, 2))
        self._laps_hz = rng.choice([-1, 1], terminals) * kmh / 3.6 / (edges * scenario.edge_spacing_m)

        chord = scenario.radio.v2v_range_m / (2 * self._radius_m)
        self._reach = math.asin(chord) / math.pi if chord <= 1 else 1.0
        """The radio's range, in turns."""
        self._lanes = _sort_into_lanes(self._start[: scenario.vehicles], self._laps_hz[: scenario.vehicles])

    def positions(self, time_s: Array) -> Array:
        return _on_circle(self._radius_m, _turns(self._start, self._laps_hz, time_s[:, None]))

    def places(self, time_s: Array, terminal: Array) -> tuple[Array, Array]:
        """Each terminal's position at its own time, and its nearest edge node."""
        turns, edges = _turns(self._start[terminal], self._laps_hz[terminal], time_s), len(self.edge_xy)
        cell = np.rint(turns * edges).astype(np.int32)
        return _on_circle(self._radius_m, turns), cell * (cell < edges)

    def batch_size(self, most: int) -> int:
        """Requests whose peers take little memory, but enough of them to be worth sorting the vehicles for."""
        return min(most, max(16, int(_PEERS_A_BATCH / (1 + self._usual_peers))))

    def peers(self, time_s: Array, links: Array) -> Array:
        """As `links.find_peers` gives them, for times in order."""
        turns = _turns(self._start[links["terminal"]], self._laps_hz[links["terminal"]], time_s)
        room = int(1.1 * self._usual_peers * len(links))
        return _find_peers(self._lanes, self._reach, self._radius_m, len(self.edge_xy), time_s, turns, links, room)

    @property
    def _usual_peers(self) -> float:
        return len(self._lanes.vehicles) * min(2 * self._reach, 1)


def _on_circle(radius_m: float, turns: Array) -> Array:
    angle = 2 * np.pi * turns
    xy: Array = radius_m * np.stack([np.cos(angle), np.sin(angle)], axis=-1)
    return xy


@inline
def _turns(start: Array, laps_hz: Array, time_s: Array | float) -> Array:
    laps = start + time_s * laps_hz
    turns: Array = laps - np.floor(laps)
    return turns


def _sort_into_lanes(start: Array, laps_hz: Array) -> _Lanes:
    vehicles, lane = np.zeros(len(start), _VEHICLE), (laps_hz > 0).astype(np.int64)
    vehicles["start"], vehicles["laps_hz"], vehicles["number"] = start, laps_hz, np.arange(len(start))
    counts = np.bincount(lane, minlength=2)
    mean_hz = np.bincount(lane, laps_hz, 2) / np.maximum(counts, 1)
    spread_hz = float(np.abs(laps_hz - mean_hz[lane]).max(initial=0))
    return _Lanes(vehicles[np.argsort(lane, kind="stable")], np.insert(counts.cumsum(), 0, 0), mean_hz, spread_hz)


@allocating_kernel
def _find_peers(
    lanes: _Lanes, reach: float, radius_m: float, edges: int, time_s: Array, turns: Array, links: Array, room: int
) -> Array:
    """Each lane is sorted by place now and then. It moves almost as one, so a widening margin allows for the rest."""
    total = len(lanes.vehicles)
    peers, count = np.empty(room + total + 1, PEER), 0
    # A lane is listed twice over, so that a stretch across the start of the road is one slice.
    queue, starts, bins = np.empty(2 * total, _VEHICLE), np.empty(2 * total + 2, np.int64), np.empty(total, np.int64)
    sorted_s, wasted = 0.0, np.inf
    for i in range(len(links)):
        now_s, link = time_s[i], links[i]
        # Sort again once the margin has cost about as much as that does.
        wasted += 2 * total * lanes.spread_hz * (now_s - sorted_s) if i else 0
        if wasted > 3 * total:
            _line_up(lanes, now_s, queue, starts, bins)
            sorted_s, wasted = now_s, 0.0
        if count + total >= len(peers):
            peers = np.concatenate((peers, peers))
        link.first_peer = count
        for lane in range(2):
            first, length = lanes.bounds[lane], lanes.bounds[lane + 1] - lanes.bounds[lane]
            rounding = 1e-15 * (1 + abs(now_s) * (abs(lanes.mean_hz[lane]) + lanes.spread_hz))
            margin = reach + lanes.spread_hz * (now_s - sorted_s) + 4 * rounding
            back = _turns(turns[i] - margin, lanes.mean_hz[lane], sorted_s - now_s)
            low = min(int(back * length), length - 1)
            high = min(int((back + 2 * min(margin, 1.0)) * length) + 1, low + length)
            if length:
                for at in range(starts[2 * first + lane + low], starts[2 * first + lane + high]):
                    other = queue[np.uint64(at)]
                    apart = abs(_turns(other.start, other.laps_hz, now_s) - turns[i])
                    peer = peers[np.uint64(count)]
                    peer.cache, peer.distance_m = edges + other.number, min(apart, 1 - apart)
                    count += (peer.distance_m < reach) & (other.number != link.terminal)
        link.stop_peer = count
    for at in range(count):
        peers[at].distance_m = 2 * radius_m * _sine(np.pi * peers[at].distance_m)
    return peers[:count]


@inline
def _line_up(lanes: _Lanes, now_s: float, queue: Array, starts: Array, bins: Array) -> None:
    """A counting sort, with as many bins along each lane as it has vehicles. `starts` says where each bin begins."""
    for lane in range(2):
        first, stop = lanes.bounds[lane], lanes.bounds[lane + 1]
        length, base = stop - first, 2 * first + lane
        for k in range(length + 1):
            starts[base + k] = 0
        for at in range(first, stop):
            bins[at] = min(
                int(_turns(lanes.vehicles[at].start, lanes.vehicles[at].laps_hz, now_s) * length), length - 1
            )
            starts[base + bins[at]] += 1
        starts[base] += 2 * first
        for k in range(1, length + 1):
            starts[base + k] += starts[base + k - 1]
        for at in range(first, stop):
            starts[base + bins[at]] -= 1
            queue[starts[base + bins[at]]] = queue[starts[base + bins[at]] + length] = lanes.vehicles[at]
        for k in range(1, length + 1):
            starts[base + length + k] = starts[base + k] + length


@inline
def _sine(angle: float) -> float:
    """Several times as fast as `math.sin`."""
    total, squared = 0.0, angle * angle
    for coefficient in _SINE:
        total = total * squared + coefficient
    return angle * total
