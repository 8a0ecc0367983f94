"""DDPG (Lillicrap et al., 2015) for choosing among a few options: equations 37 to 40 of the patent.

The actor gives each option a continuous score, noise is added, and the best feasible option is taken. The critic sees
an action as the option that it selects, and passes the actor the gradient of a softmax in its place.
"""

import copy
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from cachebench.arrays import Array, grown
from cachebench.stages import Setup
from cachebench.toolkit.networks import Adam, Mlp, restore, restored_count, seeded, tensor, weights_of
from cachebench.toolkit.replay import ReplayBuffer
from cachebench.toolkit.rewards import RewardLedger
from cachebench_tgn_ddpg.settings import DdpgSettings

_TEMPERATURE = 0.5
_MOST_ROUNDS = 16
# The exploration noise has halved after this many updates.
_NOISE_HALVING_UPDATES = 500
# The weight of a penalty that keeps the actor's output out of the range where tanh has no gradient.
_SATURATION_PENALTY = 1e-4
# Beside a rule the penalty is larger, so that the actor departs from it only for a clear gain.
_RESIDUAL_PENALTY = 0.1


class Transitions(NamedTuple):
    state: Array
    feasible: Array
    action: Array
    reward: Array
    next_state: Array
    next_feasible: Array
    """Which options are feasible in the next state. All are false where the episode has ended."""


def final_transitions(state: Array, feasible: Array, action: Array, reward: Array) -> Transitions:
    """Transitions that end their episodes, so that they have no next state."""
    return Transitions(state, feasible, action, reward, np.zeros_like(state), np.zeros_like(feasible))


def reward_ledger(settings: DdpgSettings, setup: Setup, features: int, options: int) -> RewardLedger:
    """A ledger that keeps each decision's state, feasible options and action until its reward is known."""
    return RewardLedger(
        setup,
        settings.horizon,
        hit_reward=settings.hit_reward,
        deadline_reward=settings.deadline_penalty,
        state=(np.float32, features),
        feasible=(np.bool_, options),
        action=(np.float32, options),
    )


def closed_transitions(closed: Array, limit: float) -> Transitions:
    """The transitions of the decisions that such a ledger has closed, with their rewards clipped to `limit`."""
    reward = closed["reward"].clip(-limit, limit)
    return final_transitions(closed["state"], closed["feasible"], closed["action"], reward)


def chosen(action: Array, feasible: Array) -> Array:
    """The feasible option with the highest score in each row."""
    option: Array = np.where(feasible, action, -np.inf).argmax(axis=1)
    return option


def _network(inputs: int, width: int, outputs: int) -> Mlp:
    return Mlp(nn.Linear(inputs, width), nn.Linear(width, width), nn.Linear(width, outputs))


def q_value(values: Tensor, action: Tensor, feasible: Tensor) -> Tensor:
    """Q(s, a), from the critic's value for each option in s, with a straight-through softmax for the gradient."""
    soft = (action / _TEMPERATURE - 1e4 * (1 - feasible)).softmax(dim=1)
    hard = nn.functional.one_hot(soft.argmax(dim=1), soft.shape[1])
    return (values * (hard + soft - soft.detach())).sum(dim=1)


class Agent:
    """`rule` is (features + 1, options): a linear rule's weights on the state, and then its constants.

    With `residual`, an action is that rule's scores plus the actor's, so the actor learns only where the rule errs.
    """

    def __init__(self, name: str, settings: DdpgSettings, setup: Setup, rule: Array) -> None:
        features, options = len(rule) - 1, rule.shape[1]
        self._name, self._settings, self._setup, self._device = name, settings, setup, setup.torch_device()
        # An actor that was stored without a rule was trained as a whole policy, so it stays one.
        fresh = {f"{name}_rule": rule * (not setup.weights)} if settings.residual else {}
        self._rule_weights = setup.weights.restore(fresh, new=True)
        self._rule = tensor(self._rule_weights.get(f"{name}_rule", 0 * rule), self._device)
        self._residual = any(weights.any() for weights in self._rule_weights.values())
        with seeded(setup.rng):
            self.actor, self.critic = (_network(features, settings.width, options).to(self._device) for _ in range(2))
        self.target_actor, self.target_critic = (
            copy.deepcopy(network) if settings.soft_targets else network for network in (self.actor, self.critic)
        )
        for part, network in self._networks().items():
            restore(network, part, setup)
        self._optimisers = Adam(self.actor, settings.actor_rate), Adam(self.critic, settings.critic_rate)
        state, each_option = (np.float32, (features,)), (np.float32, (options,))
        self.buffer = ReplayBuffer(
            settings.buffer,
            state=state,
            feasible=each_option,
            action=each_option,
            reward=np.float32,
            next_state=state,
            next_feasible=each_option,
        )
        self._noise = np.zeros((0, options))
        self._learned, self._updates = 0, restored_count(f"{name}.updates", setup)

    def _networks(self) -> dict[str, nn.Module]:
        parts = "actor", "critic", "target_actor", "target_critic"
        return {f"{self._name}.{part}": getattr(self, part) for part in parts}

    def weights(self) -> dict[str, Array]:
        arrays = {f"{self._name}.updates": np.array(self._updates)} | self._rule_weights
        for part, network in self._networks().items():
            arrays |= weights_of(network, part)
        return arrays

    def act(self, state: Array) -> Array:
        """Returns a continuous action for each row. Each row number has its own Ornstein-Uhlenbeck noise process."""
        s, rng, shape = self._settings, self._setup.rng, (len(state), self._noise.shape[1])
        self._noise = grown(self._noise, len(state))
        noise = self._noise[: len(state)]
        noise += (
            s.noise / (1 + self._updates / _NOISE_HALVING_UPDATES) * rng.normal(size=shape) - s.noise_reversion * noise
        )
        with torch.no_grad():
            states = tensor(state, self._device)
            action = self._action(states, self.actor(states))
        noisy: Array = (action.cpu().numpy() + noise).astype(np.float32)
        return noisy

    def _action(self, state: Tensor, raw: Tensor) -> Tensor:
        return torch.addmm(raw.tanh() + self._rule[-1], state, self._rule[:-1])

    def remember(self, transitions: Transitions) -> None:
        self.buffer.add(**transitions._asdict())

    def learn(self) -> None:
        """Runs `updates` gradient steps for every 4 new transitions at first, and less often as training goes on."""
        s = self._settings
        # An actor that starts from a rule has less to learn.
        rounds = (self.buffer.added - self._learned) // min(
            4 + self._updates // (5 if self._residual else 25), 2 * s.batch
        )
        if not s.train or not rounds:
            return
        updates = s.updates * min(rounds, _MOST_ROUNDS)
        self._learned, self._updates = self.buffer.added, self._updates + updates
        for _ in range(updates):
            batch = (
                self.buffer.sample(self._setup.rng, s.batch)
                if s.replay
                else self.buffer.take(np.arange(min(s.batch, len(self.buffer))))
            )
            loss = self._update(*(torch.from_numpy(column).to(self._device) for column in batch.values()))
        self._setup.log(f"{self._name}_critic_loss", loss.item())

    def _update(self, *batch: Tensor) -> Tensor:
        s, (state, feasible, action, reward, next_state, next_feasible) = self._settings, batch
        with torch.no_grad():
            next_action = self._action(next_state, self.target_actor(next_state))
            future = q_value(self.target_critic(next_state), next_action, next_feasible) * next_feasible.amax(dim=1)
        values = self.critic(state)
        critic_loss = nn.functional.mse_loss(q_value(values, action, feasible), reward + s.gamma * future)
        raw = self.actor(state)
        penalty = (_RESIDUAL_PENALTY if self._residual else _SATURATION_PENALTY) * raw.square().mean()
        actor_loss = penalty - q_value(values.detach(), self._action(state, raw), feasible).mean()
        # The two losses share no weights.
        gradients = torch.autograd.grad(critic_loss + actor_loss, self.actor.weights + self.critic.weights)
        self._optimisers[0].step(gradients[: len(self.actor.weights)])
        self._optimisers[1].step(gradients[len(self.actor.weights) :])
        if s.soft_targets:
            self.target_critic.follow(self.critic, s.critic_target_rate)
            self.target_actor.follow(self.actor, s.actor_target_rate)
        return critic_loss
