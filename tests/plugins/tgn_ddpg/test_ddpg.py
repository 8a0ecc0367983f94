"""DDPG learns easy seeded problems that it fails untrained."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch

import cachebench
from cachebench.stages.weights import Weights
from cachebench.workload.trace import Trace
from cachebench_tgn_ddpg.ddpg.agent import Agent, Transitions, chosen, final_transitions
from cachebench_tgn_ddpg.ddpg.allowance import AllowancePrice
from tests.plugins.tgn_ddpg.support import Probe, at_edge, settings_of

pytestmark = pytest.mark.usefixtures("one_thread")


def agent(features, options, seed=0, rule=None, **changes):
    """With no `rule`, this is plain DDPG, with the noise of `tgn_ddpg_literal`."""
    setup = SimpleNamespace(rng=np.random.default_rng(seed), torch_device=lambda: "cpu", log=lambda *_: None)
    setup.weights = Weights()
    settings = settings_of("placer", **{"residual": rule is not None, "noise": 0.2} | changes)
    return Agent("test", settings, setup, np.zeros((features + 1, options)) if rule is None else rule)


@pytest.mark.parametrize("seed", range(3))
def test_it_learns_to_take_the_best_feasible_option(seed):
    def share_best(learner):
        rng = np.random.default_rng(seed)
        for _ in range(150):
            worth, feasible = rng.normal(size=(200, 3)), rng.random((200, 3)) < [1, 0.8, 0.8]
            action = learner.act(worth)
            option = chosen(action, feasible)
            learner.remember(final_transitions(worth, feasible, action, worth[np.arange(200), option]))
            learner.learn()
        return (option == chosen(worth, feasible)).mean()

    assert share_best(agent(3, 3, seed)) > 0.85
    assert share_best(agent(3, 3, seed, train=False)) < 0.6


@pytest.mark.parametrize(("gamma", "waits"), [(0.9, True), (0.0, False)])
def test_it_waits_for_a_larger_reward_only_through_its_targets(gamma, waits):
    """Acting ends the episode with 0.3 now, or with 1 after waiting once."""
    learner, state, either = agent(1, 2, gamma=gamma, updates=4), np.tile([[-1.0], [1.0]], (32, 1)), np.ones((64, 2))
    early = state[:, 0] < 0
    for _ in range(150):
        action = learner.act(state) + np.random.default_rng(len(learner.buffer)).normal(size=(64, 2))
        acts = chosen(action, either) == 1
        goes_on = either * (early & ~acts)[:, None]
        learner.remember(Transitions(state, either, action, acts * np.where(early, 0.3, 1), -state, goes_on))
        learner.learn()
    assert learner.actor(torch.tensor([[-1.0], [1.0]])).argmax(dim=1).tolist() == [int(not waits), 1]


def test_a_residual_actor_starts_from_its_rule_and_overrules_it_only_where_it_errs():
    """The rule takes option 1 where the state is above 0. That option pays only where it is above 0.5."""
    learner, either = agent(1, 2, rule=np.array([[0.0, 1], [0, 0]])), np.ones((64, 2), bool)
    rng, probes = np.random.default_rng(0), np.tile([[-1.0], [0.25], [1.0]], (300, 1))

    def shares_of_option_1():
        return (chosen(learner.act(probes), np.ones((900, 2), bool)) == 1).reshape(-1, 3).mean(axis=0)

    before = shares_of_option_1()
    for _ in range(200):
        action = learner.act(state := rng.uniform(-1, 1, (64, 1)))
        learner.remember(final_transitions(state, either, action, chosen(action, either) * 2 * (state[:, 0] - 0.5)))
        learner.learn()
    after = shares_of_option_1()
    assert before[0] < 0.05 and before[1] > 0.5 and before[2] > 0.95
    assert after[0] < 0.05 and after[1] < 0.3 and after[2] > 0.95


def test_targets_follow_softly():
    learner = agent(1, 2, updates=1, actor_target_rate=0.25, critic_target_rate=0.5)
    before = [network[0].bias.detach().clone() for network in (learner.actor, learner.critic)]
    learner.remember(final_transitions(np.ones((4, 1)), np.ones((4, 2)), np.eye(4, 2), np.ones(4)))
    learner.learn()
    pairs = (learner.actor, learner.target_actor, 0.25), (learner.critic, learner.target_critic, 0.5)
    for old, (online, target, rate) in zip(before, pairs, strict=True):
        assert not torch.allclose(online[0].bias, old)
        assert torch.allclose(target[0].bias, rate * online[0].bias + (1 - rate) * old, atol=1e-7)


def test_noise_is_an_ornstein_uhlenbeck_process():
    learner, state = agent(1, 1, train=False), np.zeros((2000, 1))
    *_, last, now = (learner.act(state)[:, 0] for _ in range(40))
    assert now.std() == pytest.approx(0.2 / np.sqrt(1 - 0.85**2), rel=0.05)
    assert np.corrcoef(last, now)[0, 1] == pytest.approx(0.85, abs=0.03)
    assert agent(1, 1, train=False, noise=0).act(state).std() < 1e-6


def test_the_allowance_price_settles_where_spending_meets_the_budget():
    """Each request brings a chance to prefetch one byte, worth from 0 to 1. A budget of 0.2 affords those above 0.8."""
    ten_requests = np.rec.fromarrays([np.ones(10)], names="size_bytes")
    rng, pricing, allowance, spent, prices = np.random.default_rng(0), AllowancePrice(0.2), 0, 0, []
    for _ in range(3000):
        allowance += 2 - spent
        prices.append(pricing.per_byte(SimpleNamespace(requests=ten_requests, allowance_bytes=allowance), spent))
        spent = min((rng.random(10) > prices[-1]).sum(), int(allowance))
    assert np.mean(prices[-500:]) == pytest.approx(0.8, abs=0.03)


def test_in_the_engine_it_learns_to_prefetch_only_what_pays():
    """Each slot wants 4 items. The forecast names them, and, as its weaker guesses, 4 that will not come."""
    slots, order = 400, np.arange(200)
    item = np.concatenate([order, np.tile(order[:100], slots // 25)])
    trace = Trace(item, np.concatenate([np.zeros(200), 1 + np.arange(4 * slots) / 4]))

    def forecast(seen):
        coming = (4 * (int(seen.time_s) - 1) + np.arange(4)) % 100
        return at_edge(seen, dict.fromkeys(coming, 1.0) | dict.fromkeys(coming + 100, 0.01))

    def run(train):
        stages = {"predictor": "given", "scorer": "benefit", "placer": "ddpg", "updater": "popularity"}
        terms = {"capacity": 8, "slot": "1s", "warmup": "70%", "prefetch_budget": 3, "placer.train": train}
        terms |= {"placer.residual": False, "placer.noise": 0.2}  # Plain DDPG, since the rule alone would solve this.
        return cachebench.run(trace=trace, plugins=[Probe(forecast)], **stages, **terms).metrics

    learned, untrained = run(True), run(False)
    assert learned["hit_ratio"] > 0.9 and learned["prefetch_unused_ratio"] < 0.1
    assert untrained["hit_ratio"] < 0.7 and untrained["prefetch_unused_ratio"] > 0.3


@pytest.mark.parametrize("seed", range(2))
def test_in_the_engine_it_learns_where_to_compute_tasks_never_seen_before(seed):
    """An untrained actor may favour one place by luck, so the problem is to be right with a slow and a fast edge."""
    trace = Trace(np.arange(4000), np.arange(4000) / 3, np.full(4000, 10_000))

    def utility(train, edge_cpu_hz):
        stages = {"predictor": "given", "scorer": "benefit", "placer": "ddpg", "placer.train": train}
        terms = {"scenario": "vehicular", "task_share": 1, "scenario.costs.edge_cpu_hz": edge_cpu_hz, "warmup": "70%"}
        terms["placer.residual"] = False  # The rule alone would solve this.
        result = cachebench.run(trace=trace, plugins=[Probe()], slot="10s", seed=seed, **stages, **terms)
        return result.metrics["utility"]

    # No task repeats, so 0 is the utility of always taking the quicker way, with no queues.
    assert min(utility(True, 4e8), utility(True, 3e9)) > -0.005
    assert min(utility(False, 4e8), utility(False, 3e9)) < -0.1
