"""Step 3.6: for each candidate, an agent waits or loads a copy into a vehicle, the own edge node or a neighbour."""

import numpy as np

from cachebench.arrays import Array
from cachebench.sorting import firsts, picked, positions
from cachebench.stages import Copies, Forecast, Observation, Scores, Setup
from cachebench.toolkit.backhaul import BackhaulLoad
from cachebench.toolkit.room import affordable
from cachebench_tgn_ddpg.ddpg.agent import (
    Agent,
    Transitions,
    chosen,
    closed_transitions,
    final_transitions,
    reward_ledger,
)
from cachebench_tgn_ddpg.ddpg.allowance import AllowancePrice
from cachebench_tgn_ddpg.ddpg.candidate_copies import CandidateCopies
from cachebench_tgn_ddpg.ddpg.candidates import FEATURES, PLACES, RULE, Candidates, find_candidates
from cachebench_tgn_ddpg.settings import DdpgSettings

WAIT, OPTIONS = 0, 1 + len(PLACES)
_LEAST_WAITS = 2
_REWARD_LIMIT = 4


class Prefetching:
    """The prefetching agent. A candidate's episode lasts while the agent waits, and ends with its copy's reward."""

    def __init__(self, settings: DdpgSettings, setup: Setup) -> None:
        self._settings, self._setup = settings, setup
        self.agent = Agent("prefetch", settings, setup, RULE)
        self._rewards = reward_ledger(settings, setup, FEATURES, OPTIONS)
        self._price, self._spent_bytes = AllowancePrice(setup.prefetch_budget), 0.0
        self._backhaul = BackhaulLoad(setup) if settings.net_gain else None
        self._waiting: tuple[Array, ...] | None = None

    def decide(self, seen: Observation, forecast: Forecast, scores: Scores) -> Copies:
        s, setup = self._settings, self._setup
        byte_price = self._price.per_byte(seen, self._spent_bytes) if s.allowance_price else 0
        if self._backhaul:
            self._backhaul.update(seen)
        copies = CandidateCopies(seen, forecast, scores, setup, s, byte_price, self._backhaul)
        waiting = self._waiting
        self._spent_bytes, self._waiting = 0, None
        if not len(copies.row):
            self._learn(seen, waiting, np.zeros(0, np.int64), np.zeros((0, FEATURES)), np.zeros((0, OPTIONS), bool))
            return Copies()
        found = find_candidates(seen, forecast, copies, setup, s)
        feasible = np.ones((len(found.key), OPTIONS), bool)
        feasible[:, 1:] = found.copy >= 0
        self._learn(seen, waiting, found.key, found.state, feasible)

        action = self.agent.act(found.state)
        option = chosen(action, feasible)
        waits, row = np.flatnonzero(option == WAIT), np.flatnonzero(option)
        if s.train:
            # Nearly all candidates wait. Storing them all would push the prefetches out of the replay buffer.
            waits = setup.rng.permutation(waits)[: max(_LEAST_WAITS, len(row))]
            self._waiting = found.key[waits], found.state[waits], feasible[waits], action[waits]
        if not len(row):
            return Copies()
        copy = found.copy[row, option[row] - 1]
        if setup.edges > 2:
            # Two cells may have picked the same neighbour.
            once = np.sort(firsts(copy))
            row, copy = row[once], copy[once]
        taken = affordable(copies.cache[copy], copies.size_bytes[copy], seen.allowance_bytes, setup.capacity_bytes)
        row, copy = row[taken], copy[taken]
        self._spent_bytes = float(copies.size_bytes[copy].sum())
        if s.train:
            self._rewards.open(
                seen.next_decision + np.arange(len(row)),
                state=found.state[row],
                feasible=feasible[row],
                action=action[row],
                discount=copies.discount[copy],
                **self._initial_rewards(found, copies, row, option[row] - 1),
            )
        return Copies(copies.cache[copy], copies.item[copy])

    def _initial_rewards(
        self, found: Candidates, copies: CandidateCopies, row: Array, place: Array
    ) -> dict[str, Array]:
        """The part of each reward that is known at once, and the scale by which the final reward is divided.

        One outcome says little about a copy that is unlikely to be used. So with `shaping`, the smaller the stake is
        beside the price of a miss, the more of the reward is the expected gain.
        """
        copy = found.copy[row, place]
        reward, scale = copies.earned_later[copy] - copies.load[copy], copies.miss[copy]
        if self._settings.shaping:
            gain, stake = found.gain[row, place], found.stake[row]
            scale = np.maximum(scale, stake)
            reward = reward + gain * (scale / stake - 1)
        return {"reward": reward, "scale": scale}

    def _learn(
        self, seen: Observation, waiting: tuple[Array, ...] | None, key: Array, state: Array, feasible: Array
    ) -> None:
        """Stores the completed prefetches and the last plan's waits as transitions, and trains the agent."""
        closed = self._rewards.collect(seen)
        if len(closed):
            self.agent.remember(closed_transitions(closed, _REWARD_LIMIT))
            self._setup.log("prefetch_reward", closed["reward"].mean())
        if waiting:
            old_key, old_state, old_feasible, action = waiting
            if len(key):
                order = np.argsort(key)
                row = picked(order, positions(key[order], old_key), -1)
                goes_on = feasible[row] & (row >= 0)[:, None]
                self.agent.remember(
                    Transitions(old_state, old_feasible, action, np.zeros(len(row)), state[row], goes_on)
                )
            else:
                self.agent.remember(final_transitions(old_state, old_feasible, action, np.zeros(len(old_key))))
        self.agent.learn()
