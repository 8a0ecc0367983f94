"""Credits a decision to place a copy with what really came of it, over the plans that follow.

An account closes at the copy's first use, because by then a miss would have brought the item anyway, or else at the
horizon. Until then it is charged for the first request for each copy that it displaced.
"""

import numpy as np

from cachebench.arrays import Array, pair_keys, record
from cachebench.sorting import positions
from cachebench.stages import Observation, Served, Setup
from cachebench.toolkit.prices import Prices
from cachebench_tgn_ddpg.ddpg.agent import Transitions, ending
from cachebench_tgn_ddpg.settings import DdpgSettings


class Ledger:
    def __init__(self, settings: DdpgSettings, setup: Setup, features: int, options: int) -> None:
        self._settings, self._setup = settings, setup
        self._type = record(
            decision=np.int64,
            plans_left=np.int64,
            reward=np.float64,
            scale=np.float64,
            discount=np.float64,
            state=(np.float32, features),
            feasible=(np.bool_, options),
            action=(np.float32, options),
        )
        self._open = np.zeros(0, self._type)
        self._victims, self._culprits = np.zeros(0, np.int64), np.zeros(0, np.int64)

    def open(self, decision: Array, **columns: Array | float) -> None:
        """Decisions ascend. `reward` is what is known at once, and the final reward is divided by `scale`.

        `discount` is the part of an uncached request's price that other copies would have saved without this one.
        """
        accounts = np.zeros(len(decision), self._type)
        accounts["decision"], accounts["plans_left"] = decision, self._settings.horizon
        for name, values in columns.items():
            accounts[name] = values
        self._open = np.concatenate([self._open, accounts])

    def _account(self, decision: Array) -> Array:
        return positions(self._open["decision"], decision)

    def settle(self, seen: Observation) -> Transitions | None:
        """Books the new requests, and returns the accounts that have closed, if any."""
        if not len(self._open):
            return None
        s, accounts, requests = self._settings, self._open, seen.requests
        paid = seen.price((requests.delay_s, requests.energy_j))
        used, first = np.unique(self._account(requests.copy_decision), return_index=True)
        used, first = used[used >= 0], first[used >= 0]
        closing = np.full(len(accounts), len(requests))
        closing[used] = first

        uncached_s, deadline_s = requests.uncached_delay_s[first], requests.deadline_s[first]
        saved = seen.price((uncached_s, requests.uncached_energy_j[first])) - paid[first] - accounts["discount"][used]
        rescued = (accounts["discount"][used] == 0) * (
            s.hit_reward * (requests.served[first] < Served.PENDING)
            + s.deadline_penalty * ((uncached_s > deadline_s) & (requests.delay_s[first] <= deadline_s))
        )
        accounts["reward"][used] += saved + rescued
        self._charge_for_victims(seen, paid, closing)

        accounts["plans_left"] -= 1
        done = (closing < len(requests)) | (accounts["plans_left"] == 0)
        if not done.any():
            return None
        closed, self._open = accounts[done], accounts[~done]
        return ending(closed["state"], closed["feasible"], closed["action"], closed["reward"] / closed["scale"])

    def _charge_for_victims(self, seen: Observation, paid: Array, closing: Array) -> None:
        requests, evictions = seen.requests, seen.evictions
        victims = np.concatenate([pair_keys(evictions.cache, evictions.item)[::-1], self._victims])
        culprits = np.concatenate([evictions.cause_decision[::-1], self._culprits])
        victims, latest = np.unique(victims, return_index=True)
        answerable = self._account(culprits[latest]) >= 0
        victims, culprits = victims[answerable], culprits[latest][answerable]

        unmissed = np.ones(len(victims), bool)
        for cache, path in (requests.vehicle, Served.OWN_VEHICLE), (requests.cell, Served.OWN_EDGE):
            victim = positions(victims, pair_keys(cache, requests.item))
            missed = np.flatnonzero((victim >= 0) & (requests.served >= path))
            if not len(missed):
                continue
            prices = Prices(seen, self._setup, requests.item)
            price = prices.edge * (path == Served.OWN_EDGE)
            missed = missed[requests.decision[missed] > culprits[victim[missed]]]
            missed = missed[np.unique(victim[missed], return_index=True)[1]]
            account = self._account(culprits[victim[missed]])
            # A victim that answers has been prefetched again. That decision is credited a miss, so this one owes it.
            loss = np.maximum(np.where(requests.served > path, paid, prices.miss) - price, 0)[missed] * (
                missed < closing[account]
            )
            np.subtract.at(self._open["reward"], account, loss)
            unmissed[victim[missed]] = False
        self._victims, self._culprits = victims[unmissed], culprits[unmissed]
