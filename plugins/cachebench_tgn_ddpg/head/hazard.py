"""A network that learns online how soon something will next be requested.

Time counts plans, and is cut into spans. The network gives the rate of the first request in each span, and is trained
by the likelihood of that piecewise exponential model, so a wait that has not ended yet is already a lesson.
"""

import copy

import numpy as np
import torch
from torch import nn

from cachebench.arrays import Array, grown, record
from cachebench.jit import allocating_kernel, inline, kernel
from cachebench.stages import Setup
from cachebench_tgn_ddpg.networks import Adam, Mlp, restore, restored_count, seeded, weights_of

ENDS = np.array([1, 4, 16, 128, 1024], np.float32)
SPANS = np.diff(ENDS, prepend=np.float32(0))
_STARTS = ENDS - SPANS
_LESSON = record(key=np.int64, asked=np.int64, wait=np.float32, weight=np.float32)
_BUFFER, _BATCH, _MOST_STEPS = 1 << 17, 512, 16
# Of the rows in one plan, about this many are kept of those that were requested, and of those that were not.
_MOST_KEPT, _LEAST_KEPT = 192, 8
_AVERAGING, _SCALE = 0.996, 0.3
_LOG_RATES = -25.0, 12.0


class Hazard:
    """The last input is the logarithm of a first guess at the rate, and the network learns the factor on it."""

    def __init__(self, name: str, setup: Setup, inputs: int, width: int, rate: float, lessons_a_step: int) -> None:
        self._name, self._setup, self._device, self._lessons_a_step = name, setup, setup.torch_device(), lessons_a_step
        with seeded(setup.rng):
            last = nn.Linear(width // 2, len(ENDS))
            layers = nn.Linear(inputs - 1, width), nn.Linear(width, width // 2), last
        nn.init.zeros_(last.weight)
        nn.init.zeros_(last.bias)
        self._online = Mlp(*layers).to(self._device)
        restore(self._online, name, setup)
        self._averaged = copy.deepcopy(self._online).requires_grad_(False)
        """A running mean of the weights in training. It makes the forecasts, which would otherwise jitter."""
        self._optimiser = Adam(self._online, rate, decay=0.1, most_norm=2.0)
        self._layers = self._on_host()
        self._lessons, self._inputs = np.zeros(0, _LESSON), np.zeros((0, inputs), np.float32)
        self._open = np.zeros(0, np.int64)
        self._kept = self._taught = self._plan = 0
        self._steps, self._reach = restored_count(f"{name}.steps", setup), restored_count(f"{name}.reach", setup)
        self._events = np.zeros(len(ENDS))
        self._asked: tuple[Array, Array, Array] | None = None

    def weights(self) -> dict[str, Array]:
        counts = {f"{self._name}.steps": np.array(self._steps), f"{self._name}.reach": np.array(self._reach)}
        return weights_of(self._averaged, self._name) | counts

    def _on_host(self) -> list[Array]:
        return [np.ascontiguousarray(weights.cpu().numpy().T) for weights in self._averaged.weights]

    def rates(self, key: Array, inputs: Array) -> Array:
        """(rows, spans): requests a plan. Spans too far ahead to have been learned repeat the last that has been."""
        first, first_bias, second, second_bias, last, last_bias = self._layers
        hidden = inputs[:, :-1] @ (_SCALE * first)
        hidden = _rectified(hidden, first_bias) @ second
        rates: Array = _rectified(hidden, second_bias) @ last
        _add_guess(rates, last_bias, inputs, self._reach)
        np.exp(rates, out=rates)
        self._asked = key, inputs, rates
        return rates

    def observe(self, key: Array, when: Array) -> None:
        """Takes the keys requested since the last call of `rates`, in order, and when: from 0 then to 1 now."""
        if self._asked is None:
            return
        asked, inputs, rates = self._asked
        room = min(self._kept + len(asked), _BUFFER)
        self._lessons, self._inputs = grown(self._lessons, room), grown(self._inputs, room)
        order, size = np.argsort(key, kind="stable"), np.sqrt(rates[:, 0] + rates[:, 2])
        chance = size * (min(_LEAST_KEPT + 2 * len(key), _MOST_KEPT) / size.sum())
        sampled = asked, inputs, chance, self._setup.rng.random(len(asked))
        self._open, self._kept = _record(
            self._lessons, self._inputs, self._open, self._kept, self._plan, *sampled, key[order], when[order]
        )
        self._plan += 1
        self._learn()

    def _learn(self) -> None:
        # A new network has the most to learn.
        steps = (self._kept - self._taught) * (4 if self._steps < 400 else 1) // self._lessons_a_step
        if steps < 2:
            return
        self._taught, stored = self._kept, min(self._kept, _BUFFER)
        for _ in range(min(steps, _MOST_STEPS)):
            loss = self._step(self._setup.rng.integers(stored, size=_BATCH))
        oldest = self._plan - self._lessons["asked"][(self._kept - stored) % _BUFFER]
        self._reach = max(self._reach, int(np.searchsorted(ENDS[1:], oldest)))
        self._layers = self._on_host()
        self._setup.log(f"{self._name}_loss", loss.item())

    def _step(self, row: Array) -> torch.Tensor:
        self._steps += 1
        exposed, ended = _outcomes(self._lessons, row, self._plan)
        # Each span counts alike, though the long ones see far more first requests.
        self._events += (ended.sum(axis=0) - self._events) * (0.02 if self._events.any() else 1)
        scale = (1 / (self._events + 1)).astype(np.float32)
        inputs, exposure, events = (
            torch.from_numpy(part).to(self._device)
            for part in (self._inputs.take(row, 0), exposed * scale, ended * scale)
        )
        log_rate = (self._online(_SCALE * inputs[:, :-1]) + inputs[:, -1:]).clamp(max=_LOG_RATES[1])
        loss: torch.Tensor = (exposure * log_rate.exp() - events * log_rate).sum()
        self._optimiser.descend(loss)
        self._averaged.follow(self._online, max(1 - _AVERAGING, 10 / (self._steps + 9)))
        return loss


@kernel
def _rectified(hidden: Array, bias: Array) -> Array:
    for row in range(len(hidden)):
        for k in range(len(bias)):
            hidden[row, k] = max(hidden[row, k] + bias[k], np.float32(0))
    return hidden


@kernel
def _add_guess(output: Array, bias: Array, inputs: Array, reach: int) -> None:
    for row in range(len(output)):
        for k in range(len(bias)):
            log_rate = output[row, k] + bias[k] + inputs[row, -1] if k <= reach else output[row, reach]
            output[row, k] = min(max(log_rate, _LOG_RATES[0]), _LOG_RATES[1])


@inline
def _hashed(key: int) -> int:
    return (key + 977 * (key >> 32)) & 0x3FFF


@inline
def _first(wanted: int, key: Array, when: Array, maybe: Array) -> float:
    at = np.searchsorted(key, wanted) if maybe[_hashed(wanted)] else len(key)
    return float(when[at]) if at < len(key) and key[at] == wanted else np.inf


@allocating_kernel
def _record(
    lessons: Array,
    kept_inputs: Array,
    waiting: Array,
    kept: int,
    plan: int,
    asked: Array,
    inputs: Array,
    chances: Array,
    dice: Array,
    key: Array,
    when: Array,
) -> tuple[Array, int]:
    """Ends the waits that these requests end, and keeps a weighted sample of the rows last asked about.

    `key` ascends, and `chances` are those of keeping a row that was not requested.
    `waiting` numbers the lessons whose wait goes on. It is returned anew, with the count of lessons.
    """
    # Nearly every key has had no request, which this filter tells without a search.
    maybe = np.zeros(1 << 14, np.bool_)
    for one in key:
        maybe[_hashed(one)] = True

    still, count = np.empty(len(waiting) + len(asked), np.int64), 0
    for number in waiting:
        lesson = lessons[number % _BUFFER]
        if number >= kept - _BUFFER and plan - lesson.asked < ENDS[-1]:
            lesson.wait = plan - lesson.asked + _first(lesson.key, key, when, maybe)
            still[count] = number
            count += lesson.wait == np.inf

    for row in range(len(asked)):
        wait = _first(asked[row], key, when, maybe)
        chance = min(_MOST_KEPT / len(key) if wait < np.inf else chances[row], 1.0)
        if dice[row] < chance:
            for k in range(inputs.shape[1]):
                kept_inputs[kept % _BUFFER, k] = inputs[row, k]
            lesson = lessons[kept % _BUFFER]
            lesson.key, lesson.asked, lesson.wait, lesson.weight = asked[row], plan, wait, 1 / chance
            still[count] = kept
            count += wait == np.inf
            kept += 1
    return still[:count], kept


@allocating_kernel
def _outcomes(lessons: Array, rows: Array, plan: int) -> tuple[Array, Array]:
    """(rows, spans), weighted: how long each waited in each span, and whether the request came in it."""
    exposed, ended = np.zeros((len(rows), len(ENDS)), np.float32), np.zeros((len(rows), len(ENDS)), np.float32)
    for at, row in enumerate(rows):
        lesson = lessons[row]
        waited = min(lesson.wait, plan - lesson.asked)
        for k in range(len(ENDS)):
            exposed[at, k] = lesson.weight * min(max(waited - _STARTS[k], 0), SPANS[k])
            ended[at, k] = lesson.weight * (_STARTS[k] < lesson.wait <= ENDS[k])
    return exposed, ended
