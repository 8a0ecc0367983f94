"""What the prefetching agent is asked about: (cell, item) pairs, each with three places that a copy could go."""

from dataclasses import dataclass

import numpy as np

from cachebench.arrays import Array, pair_keys, split_keys
from cachebench.sorting import firsts, order_by, picked, positions
from cachebench.stages import Forecast, Observation, Setup
from cachebench.toolkit.presence import cells_of_caches
from cachebench_tgn_ddpg.ddpg.offers import Offers, column
from cachebench_tgn_ddpg.settings import DdpgSettings

PLACES = ("vehicle", "own edge", "neighbouring edge")
_OF_ITEM, _OF_PLACE = 8, 11
FEATURES = _OF_ITEM + _OF_PLACE * len(PLACES)
_SURE = 0.99


@dataclass(frozen=True)
class Candidates:
    """Arrays have a row for each pair, the most promising a byte first."""

    key: Array
    offer: Array
    """(pairs, PLACES): among the offers, or -1."""
    state: Array
    gain: Array
    """(pairs, PLACES): what is expected to be earned, less the cost."""
    stake: Array
    """What is expected to be earned and spent at the best place."""


def find_candidates(
    seen: Observation, forecast: Forecast, offers: Offers, setup: Setup, settings: DdpgSettings
) -> Candidates:
    """There must be an offer."""
    gain = offers.earned - offers.cost if settings.net_gain else offers.value - offers.displaced
    best = order_by(-gain)
    if setup.caches == 1:
        lead = best[: settings.candidates]
    else:
        cell = cells_of_caches(seen, setup)[offers.cache]
        # Scores take the other copies as fixed, so an item is offered in one cell, unless its copies cannot overlap.
        apart = np.where(~offers.shared | (offers.chance > _SURE), cell, -1)
        lead = best[np.sort(firsts(pair_keys(apart, offers.item)[best]))[: settings.candidates]]
    lead = lead[np.argsort(-gain[lead] / np.maximum(offers.size_bytes[lead], 1), kind="stable")]
    if settings.net_gain:
        offers.queue(lead[gain[lead] > 0])
    cost = offers.cost
    if setup.caches == 1:
        key, offer = offers.item[lead], np.full((len(lead), len(PLACES)), -1)
        offer[:, 1] = lead
    else:
        keys = pair_keys(cell, offers.item)
        key, offer = keys[lead], _places(offers, keys, lead, best, gain, setup)

    possible, stake = offer >= 0, offers.earned[lead] + cost[lead] + 1e-12
    (pair, place), one = np.nonzero(possible), offer[possible]
    gains = np.zeros(offer.shape)
    gains[possible] = offers.earned[one] - cost[one]
    cache, miss = offers.cache[one], offers.miss[one]
    at_place = np.empty((_OF_PLACE, len(one)), np.float32)
    at_place[0], at_place[1], at_place[2] = 1, offers.chance[one], offers.at_once[one]
    at_place[3] = 1 - seen.used_bytes[cache] / np.maximum(setup.capacity_bytes[cache], 1)
    at_place[4:6] = _log(np.array([offers.demand[one], offers.value[one]]))
    priced = [offers.load[one], seen.delay_price * offers.delay_s[one], settings.horizon * offers.displaced[one]]
    at_place[6:9] = np.tanh(np.array(priced) / miss)
    at_place[9:] = 2 * np.tanh(np.array([[1], [8]]) * (gains[possible] / stake[pair])) if settings.net_gain else 0

    item, row, requests = offers.item[lead], offers.forecast_row[lead], seen.requests
    asked = np.sort(pair_keys(requests.cell, requests.item))
    popularity = forecast.requests if forecast.popularity is None else forecast.popularity
    state = np.zeros((len(lead), FEATURES), np.float32)
    state[:, :4] = _log(
        np.array(
            [
                column(popularity, row, 0),
                offers.miss[lead],
                offers.size_bytes[lead] / max(setup.capacity_bytes[0], 1),
                seen.items.deadline_s[item],
            ]
        )
    ).T
    state[:, 4], state[:, 5] = column(forecast.use_time, row, 1) - 1, column(forecast.use_count, row, 1) - 1
    state[:, 6] = np.log1p(np.searchsorted(asked, key, "right") - np.searchsorted(asked, key))
    state[:, 7] = offers.is_task[lead]
    state[pair, _OF_ITEM + _OF_PLACE * place + np.arange(_OF_PLACE)[:, None]] = at_place
    return Candidates(key, offer, state, gains, stake)


def _places(offers: Offers, keys: Array, lead: Array, best: Array, gain: Array, setup: Setup) -> Array:
    """The best offer for each leading one's item among its cell's vehicles, at its edge node, and next door."""
    in_vehicle, at_edge = best[offers.cache[best] >= setup.edges], np.flatnonzero(offers.cache < setup.edges)
    in_vehicle = in_vehicle[firsts(keys[in_vehicle])]
    at_edge = at_edge[order_by(keys[at_edge])]
    cell, item = split_keys(keys[lead])
    near = np.column_stack([cell, np.full(len(cell), -1), setup.neighbours[cell]])
    theirs = picked(at_edge, positions(keys[at_edge], pair_keys(near, item[:, None])), -1)
    # An item that is not shared serves no other cell, and another candidate may be about that copy.
    next_door = np.where((positions(np.sort(keys[lead]), keys[theirs]) < 0) & offers.shared[theirs], theirs, -1)[:, 1:]
    choice = np.append(gain, -np.inf)[next_door].argmax(axis=1)
    vehicle = picked(in_vehicle, positions(keys[in_vehicle], keys[lead]), -1)
    return np.column_stack([vehicle, theirs[:, 0], next_door[np.arange(len(cell)), choice]])


def _log(values: Array) -> Array:
    scaled: Array = np.log(np.clip(values, 1e-6, 1e6)) / 4
    return scaled
