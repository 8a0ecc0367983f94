"""The prefetching agent's candidates and their states: (cell, item) pairs, each with three places for a copy."""

from dataclasses import dataclass

import numpy as np

from cachebench.arrays import Array, pair_keys, split_keys
from cachebench.sorting import firsts, order_by, picked, positions
from cachebench.stages import Forecast, Observation, Setup
from cachebench.toolkit.presence import cells_of_caches
from cachebench_tgn_ddpg.ddpg.candidate_copies import CandidateCopies, column
from cachebench_tgn_ddpg.settings import DdpgSettings

PLACES = ("vehicle", "own edge", "neighbouring edge")
_OF_ITEM, _OF_PLACE = 8, 11
FEATURES = _OF_ITEM + _OF_PLACE * len(PLACES)
_SURE = 0.99
RULE = np.zeros((FEATURES + 1, 1 + len(PLACES)))
"""The agent's rule: waiting scores 0, and each place scores its last two features, which measure its net gain."""
RULE[_OF_ITEM:-1, 1:] = np.kron(np.eye(len(PLACES)), np.arange(_OF_PLACE)[:, None] >= _OF_PLACE - 2)


@dataclass(frozen=True)
class Candidates:
    """The candidates of one plan. Each array has a row for each pair, in descending order of gain per byte."""

    key: Array
    copy: Array
    """(pairs, PLACES): the index of each place's copy in the `CandidateCopies`, or -1."""
    state: Array
    gain: Array
    """(pairs, PLACES): the expected saving minus the cost."""
    stake: Array
    """The expected saving plus the cost, at the best place."""


def find_candidates(
    seen: Observation, forecast: Forecast, copies: CandidateCopies, setup: Setup, settings: DdpgSettings
) -> Candidates:
    """Picks the pairs with the highest gain, and builds the agent's state for each. `copies` must not be empty."""
    gain = copies.earned - copies.cost if settings.net_gain else copies.value - copies.displaced
    best = order_by(-gain)
    if setup.caches == 1:
        leader = best[: settings.candidates]
    else:
        cell = cells_of_caches(seen, setup)[copies.cache]
        # Each score assumes that the other copies stay fixed, so an item is a candidate in one cell only. The
        # exceptions are items that cells do not share, and copies that are almost sure to be used.
        scope = np.where(~copies.shared | (copies.chance > _SURE), cell, -1)
        leader = best[np.sort(firsts(pair_keys(scope, copies.item)[best]))[: settings.candidates]]
    leader = leader[np.argsort(-gain[leader] / np.maximum(copies.size_bytes[leader], 1), kind="stable")]
    if setup.caches == 1:
        key, copy = copies.item[leader], np.full((len(leader), len(PLACES)), -1)
        copy[:, 1] = leader
    else:
        keys = pair_keys(cell, copies.item)
        key, copy = keys[leader], _places(copies, keys, leader, best, gain, setup)
    if settings.net_gain:
        copies.displace_in_turn(leader[gain[leader] > 0])
        # Those that do not pay come last and are charged too, or exploring them could flood the backhaul.
        copies.queue_in_turn(leader, copy)
    cost = copies.cost

    possible, stake = copy >= 0, copies.earned[leader] + cost[leader] + 1e-12
    (pair, place), one = np.nonzero(possible), copy[possible]
    gains = np.zeros(copy.shape)
    gains[possible] = copies.earned[one] - cost[one]
    cache, miss = copies.cache[one], copies.miss[one]
    at_place = np.empty((_OF_PLACE, len(one)), np.float32)
    at_place[0], at_place[1], at_place[2] = 1, copies.chance[one], copies.forecast_chance[one]
    at_place[3] = 1 - seen.used_bytes[cache] / np.maximum(setup.capacity_bytes[cache], 1)
    at_place[4:6] = _log(np.array([copies.demand[one], copies.value[one]]))
    priced = [copies.load[one], seen.delay_price * copies.delay_s[one], settings.horizon * copies.displaced[one]]
    at_place[6:9] = np.tanh(np.array(priced) / miss)
    at_place[9:] = 2 * np.tanh(np.array([[1], [8]]) * (gains[possible] / stake[pair])) if settings.net_gain else 0

    item, row, requests = copies.item[leader], copies.forecast_row[leader], seen.requests
    requested = np.sort(pair_keys(requests.cell, requests.item))
    popularity = forecast.requests if forecast.popularity is None else forecast.popularity
    state = np.zeros((len(leader), FEATURES), np.float32)
    state[:, :4] = _log(
        np.array(
            [
                column(popularity, row, 0),
                copies.miss[leader],
                copies.size_bytes[leader] / max(setup.capacity_bytes[0], 1),
                seen.items.deadline_s[item],
            ]
        )
    ).T
    state[:, 4], state[:, 5] = column(forecast.use_time, row, 1) - 1, column(forecast.use_count, row, 1) - 1
    state[:, 6] = np.log1p(np.searchsorted(requested, key, "right") - np.searchsorted(requested, key))
    state[:, 7] = copies.is_task[leader]
    state[pair, _OF_ITEM + _OF_PLACE * place + np.arange(_OF_PLACE)[:, None]] = at_place
    return Candidates(key, copy, state, gains, stake)


def _places(copies: CandidateCopies, keys: Array, leader: Array, best: Array, gain: Array, setup: Setup) -> Array:
    """For each leader's cell and item, the best copy in a vehicle, the edge node's copy, and the best neighbour's."""
    is_vehicle = setup.is_vehicle[copies.cache]
    in_vehicle, at_edge = best[is_vehicle[best]], np.flatnonzero(~is_vehicle)
    in_vehicle = in_vehicle[firsts(keys[in_vehicle])]
    at_edge = at_edge[order_by(keys[at_edge])]
    cell, item = split_keys(keys[leader])
    near = np.column_stack([cell, np.full(len(cell), -1), setup.neighbours[cell]])
    edge_copies = picked(at_edge, positions(keys[at_edge], pair_keys(near, item[:, None])), -1)
    # A neighbour's copy is left out if cells do not share the item, or if that copy is itself a candidate.
    at_neighbour = np.where(
        (positions(np.sort(keys[leader]), keys[edge_copies]) < 0) & copies.shared[edge_copies], edge_copies, -1
    )[:, 1:]
    choice = np.append(gain, -np.inf)[at_neighbour].argmax(axis=1)
    vehicle = picked(in_vehicle, positions(keys[in_vehicle], keys[leader]), -1)
    return np.column_stack([vehicle, edge_copies[:, 0], at_neighbour[np.arange(len(cell)), choice]])


def _log(values: Array) -> Array:
    scaled: Array = np.log(np.clip(values, 1e-6, 1e6)) / 4
    return scaled
