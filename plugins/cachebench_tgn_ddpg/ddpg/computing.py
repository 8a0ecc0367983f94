"""Step 3.3.2: for a task that misses, one agent chooses where to compute it and another whether to keep the result.

The agents answer in advance for every bin of a grid over a task's features, so a task never seen before is covered.
"""

import numpy as np

from cachebench.arrays import Array
from cachebench.network import costs
from cachebench.sorting import positions
from cachebench.stages import Observation, Requests, Served, Setup, TaskRule
from cachebench.toolkit.congestion import final_outcomes, is_contended
from cachebench_tgn_ddpg.ddpg.agent import Agent, chosen, closed_transitions, final_transitions, reward_ledger
from cachebench_tgn_ddpg.settings import DdpgSettings

CUTS = {
    "speedup": np.array([0.25, 0.5, 0.7, 0.85, 1, 1.2, 1.5, 2, 4]),
    "slack": np.array([1.0, 2.0]),
    "edge_cpu_s": np.array([0.03, 0.2, 1.0]),
    "input_bytes": np.array([2e5, 1e6]),
    "earlier_requests": np.array([0.5, 3.5]),
}
_SHAPE = tuple(len(cuts) + 1 for cuts in CUTS.values())
_BINS = np.indices(_SHAPE).reshape(len(_SHAPE), -1).T
STATES = 4 * _BINS / (np.array(_SHAPE) - 1) - 2
# Whether local computing and offloading are feasible in each bin. One that is over four times slower than the other is
# ruled out, because a single such task can block a CPU for minutes.
_FEASIBLE = np.column_stack([_BINS[:, 0] < _SHAPE[0] - 1, _BINS[:, 0] > 0])
# Rewards are clipped, because a few tasks cost a hundred times the usual and would dominate the training.
_REWARD_LIMIT = 2.0
# The agents' rules: offload if the speed-up, which is the first feature, is above 1, and always keep.
_OFFLOADING_RULE, _KEEPING_RULE = np.zeros((2, len(CUTS) + 1, 2))
_OFFLOADING_RULE[0, 1] = _KEEPING_RULE[-1, 1] = 1


class Computing:
    def __init__(self, settings: DdpgSettings, setup: Setup) -> None:
        self._settings, self._setup = settings, setup
        self._offloader = (
            Agent("offload", settings, setup, _OFFLOADING_RULE) if settings.offload and setup.policy_offloads else None
        )
        self._keeper = Agent("keep", settings, setup, _KEEPING_RULE) if settings.keep else None
        self.agents = [agent for agent in (self._offloader, self._keeper) if agent]
        self._rewards = reward_ledger(settings, setup, len(CUTS), 2)
        self._either = np.ones((len(STATES), 2), bool)
        self._offloading = self._keeping = np.zeros((len(STATES), 2))
        self._unfinished = np.zeros(0, np.int64), np.zeros((0, 2), np.float32)
        """The decision number of each task whose outcome is still to come, and the action that placed it."""

    def decide(self, seen: Observation) -> TaskRule:
        task = np.flatnonzero(seen.requests.rule_index >= 0)
        index = seen.requests.rule_index[task]
        state, either = STATES[index], self._either[index]
        offload, keep = _BINS[:, 0] > np.searchsorted(CUTS["speedup"], 1), np.ones(len(STATES), bool)
        if self._offloader:
            outcomes = final_outcomes(seen)
            ended, action = self._ended_tasks(outcomes, seen.requests.decision[task], self._offloading[index])
            reward, used = self._offloading_rewards(seen, outcomes, ended), outcomes.rule_index[ended]
            self._offloader.remember(final_transitions(STATES[used], _FEASIBLE[used], action, reward))
            self._offloader.learn()
            self._offloading = self._offloader.act(STATES)
            offload = chosen(self._offloading, _FEASIBLE) == 1
            if len(ended):
                self._setup.log("offload_reward", reward.mean())
        if self._keeper:
            uncached = seen.price((seen.requests.uncached_delay_s[task], seen.requests.uncached_energy_j[task]))
            self._rewards.open(
                seen.requests.decision[task],
                state=state,
                feasible=either,
                action=self._keeping[index],
                scale=uncached + 1e-9,
            )
            if len(closed := self._rewards.collect(seen)):
                self._keeper.remember(closed_transitions(closed, _REWARD_LIMIT))
            self._keeper.learn()
            self._keeping = self._keeper.act(STATES)
            keep = chosen(self._keeping, self._either) == 1
        return TaskRule(CUTS, offload.reshape(_SHAPE), keep.reshape(_SHAPE))

    def _ended_tasks(self, outcomes: Requests, decision: Array, action: Array) -> tuple[Array, Array]:
        """Notes the new tasks' actions. Returns the rows of `outcomes` that are noted tasks, and each one's action."""
        decision, action = np.append(self._unfinished[0], decision), np.concatenate([self._unfinished[1], action])
        row = positions(outcomes.decision, decision)
        self._unfinished = decision[row < 0], action[row < 0]
        return row[row >= 0], action[row >= 0]

    def _offloading_rewards(self, seen: Observation, requests: Requests, task: Array) -> Array:
        """Each task's reward: 1 minus its cost over the cost of the quicker of local computing and offloading.

        The cost includes the delay imposed on the other tasks at the edge CPU, and a penalty for a missed deadline.
        """
        delay_s, cycles = requests.delay_s[task], seen.items.cycles[requests.item[task]]
        imposed_s = _tasks_delayed(seen, requests, task) * costs.on_edge_cpu(self._setup.costs, cycles)[0]
        cost = seen.price((delay_s + imposed_s, requests.energy_j[task]))
        cost += self._settings.deadline_penalty * (delay_s > requests.deadline_s[task])
        quicker_s = np.minimum(requests.local_s[task], requests.offload_s[task])
        baseline = seen.price((quicker_s, requests.uncached_energy_j[task])) + 1e-9
        reward: Array = np.maximum(1 - cost / baseline, -_REWARD_LIMIT)
        return reward


def _tasks_delayed(seen: Observation, requests: Requests, task: Array) -> Array:
    """How many others each task delayed at an edge CPU: those that shared the CPU, or else those queued behind it."""
    start_s, delay_s, cell = (column[task] for column in (requests.time_s, requests.delay_s, requests.cell))
    offloaded = requests.served[task] == Served.OFFLOADED
    if is_contended(seen):
        return np.where(offloaded, seen.slowdown.cpu[cell] - 1, 0)
    queued_behind = np.zeros(len(task))
    for one in np.unique(cell[offloaded]):
        in_cell = np.flatnonzero(offloaded & (cell == one))
        queued_behind[in_cell] = (
            np.searchsorted(start_s[in_cell], (start_s + delay_s)[in_cell], "right") - 1 - np.arange(len(in_cell))
        )
    return queued_behind
