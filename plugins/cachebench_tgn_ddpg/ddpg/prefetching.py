"""Step 3.6: for each candidate, an agent waits or loads a copy into a vehicle, the own edge node or a neighbour."""

import numpy as np

from cachebench.arrays import Array
from cachebench.sorting import firsts, picked, positions
from cachebench.stages import Copies, Forecast, Observation, Scores, Setup
from cachebench.toolkit.room import affordable
from cachebench_tgn_ddpg.ddpg.agent import Agent, Transitions, chosen, ending
from cachebench_tgn_ddpg.ddpg.allowance import AllowancePrice
from cachebench_tgn_ddpg.ddpg.candidates import FEATURES, PLACES, Candidates, find_candidates
from cachebench_tgn_ddpg.ddpg.ledger import Ledger
from cachebench_tgn_ddpg.ddpg.offers import Offers
from cachebench_tgn_ddpg.settings import DdpgSettings

WAIT, OPTIONS = 0, 1 + len(PLACES)
_LEAST_WAITS = 2
_REWARD_LIMIT = 4


class Prefetching:
    """A candidate's episode goes on from plan to plan while the agent waits, and ends with the reward of its copy."""

    def __init__(self, settings: DdpgSettings, setup: Setup) -> None:
        self._settings, self._setup = settings, setup
        self.agent = Agent("prefetch", settings, setup, FEATURES, OPTIONS)
        self._ledger = Ledger(settings, setup, FEATURES, OPTIONS)
        self._price, self._spent_bytes = AllowancePrice(setup.prefetch_budget), 0.0
        self._waiting: tuple[Array, ...] | None = None

    def decide(self, seen: Observation, forecast: Forecast, scores: Scores) -> Copies:
        s, setup = self._settings, self._setup
        byte_price = self._price.of_a_byte(seen, self._spent_bytes) if s.allowance_price else 0
        offers, waiting = Offers(seen, forecast, scores, setup, s, byte_price), self._waiting
        self._spent_bytes, self._waiting = 0, None
        if not len(offers.row):
            self._learn(seen, waiting, np.zeros(0, np.int64), np.zeros((0, FEATURES)), np.zeros((0, OPTIONS), bool))
            return Copies()
        found = find_candidates(seen, forecast, offers, setup, s)
        feasible = np.ones((len(found.key), OPTIONS), bool)
        feasible[:, 1:] = found.offer >= 0
        self._learn(seen, waiting, found.key, found.state, feasible)

        action = self.agent.act(found.state, WAIT)
        option = chosen(action, feasible)
        waits, row = np.flatnonzero(option == WAIT), np.flatnonzero(option)
        if s.train:
            # Nearly all wait. Remembering them all would flush the lessons about copies from the buffer.
            waits = setup.rng.permutation(waits)[: max(_LEAST_WAITS, len(row))]
            self._waiting = found.key[waits], found.state[waits], feasible[waits], action[waits]
        if not len(row):
            return Copies()
        offer = found.offer[row, option[row] - 1]
        if setup.edges > 2:
            # Two cells may have picked the same neighbour.
            once = np.sort(firsts(offer))
            row, offer = row[once], offer[once]
        taken = affordable(offers.cache[offer], offers.size_bytes[offer], seen.allowance_bytes, setup.capacity_bytes)
        row, offer = row[taken], offer[taken]
        self._spent_bytes = float(offers.size_bytes[offer].sum())
        if s.train:
            self._ledger.open(
                seen.next_decision + np.arange(len(row)),
                state=found.state[row],
                feasible=feasible[row],
                action=action[row],
                discount=offers.discount[offer],
                **self._opening(found, offers, row, option[row] - 1),
            )
        return Copies(offers.cache[offer], offers.item[offer])

    def _opening(self, found: Candidates, offers: Offers, row: Array, place: Array) -> dict[str, Array]:
        """One outcome says little about a long shot, so the smaller the stake, the more its reward is the forecast."""
        offer = found.offer[row, place]
        reward, scale = -offers.load[offer], offers.miss[offer]
        if self._settings.shaping:
            gain, stake = found.gain[row, place], found.stake[row]
            scale = np.maximum(scale, stake)
            reward = reward + gain * (scale / stake - 1)
        return {"reward": reward, "scale": scale}

    def _learn(
        self, seen: Observation, waiting: tuple[Array, ...] | None, key: Array, state: Array, feasible: Array
    ) -> None:
        closed = self._ledger.settle(seen)
        if closed:
            self.agent.remember(closed._replace(reward=closed.reward.clip(-_REWARD_LIMIT, _REWARD_LIMIT)))
            self._setup.log("prefetch_reward", closed.reward.mean())
        if waiting:
            earlier, was, could, action = waiting
            if len(key):
                order = np.argsort(key)
                row = picked(order, positions(key[order], earlier), -1)
                goes_on = feasible[row] & (row >= 0)[:, None]
                self.agent.remember(Transitions(was, could, action, np.zeros(len(row)), state[row], goes_on))
            else:
                self.agent.remember(ending(was, could, action, np.zeros(len(earlier))))
        self.agent.learn()
