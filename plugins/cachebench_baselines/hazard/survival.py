"""A survival model, trained online, of the time until the next request for a key: a user, or a (cache, item) pair.

Time is measured in plans and cut into spans. An MLP gives the hazard rate of the first request in each span, and is
trained on the likelihood of that piecewise exponential model. A wait that has not ended yet is a censored sample, so
training need not wait for the request.
"""

import copy

import numpy as np
import torch
from torch import nn

from cachebench.arrays import Array, grown, record
from cachebench.jit import allocating_kernel, inline, kernel
from cachebench.stages import Setup
from cachebench.toolkit.networks import Adam, Mlp, as_arrays, restored_count, seeded

ENDS = np.array([1, 4, 16, 128, 1024], np.float32)
SPANS = np.diff(ENDS, prepend=np.float32(0))
_STARTS = ENDS - SPANS
ADDED_SPANS = 2
"""Another model's rates can be added in this many of the first spans."""
# Such a rate r is an input as log(1 + r / _ADDED_UNIT), and the log of the factor on it is at most _MOST_FACTOR.
_ADDED_UNIT, _MOST_FACTOR = 0.01, 6
# A training sample: the plan that forecast the key, the plans from then to its first request (infinite while censored),
# and the inverse of the probability with which the sample was kept.
_SAMPLE = record(key=np.int64, plan=np.int64, wait=np.float32, weight=np.float32)
_BUFFER, _BATCH, _MOST_STEPS = 1 << 17, 512, 16
# Each plan keeps up to about _MOST_KEPT of its requested rows as samples. Of the others it keeps about _LEAST_KEPT plus
# two for each request, up to the same limit.
_MOST_KEPT, _LEAST_KEPT = 192, 8
# After this many steps a model with further inputs, whose steps cost more, takes ever fewer.
_MATURE_STEPS = 3000
_AVERAGING, _SCALE = 0.996, 0.3
_LOG_RATES = -25.0, 12.0


class Survival:
    """The model and its replay buffer. The last input is the log of a prior rate, and the MLP learns a factor on it.

    With `adds`, each forecast is also given another model's rates, and adds them with a second learned factor. It takes
    `more` further inputs. The weights for both start at 0, and are stored as a part of their own.
    """

    def __init__(
        self,
        name: str,
        setup: Setup,
        inputs: int,
        width: int,
        rate: float,
        samples_per_step: int,
        adds: bool = False,
        more: int = 0,
    ) -> None:
        self._name, self._added = name, ADDED_SPANS * adds
        self._further = self._added + more
        inputs += self._further
        self._setup = setup
        self._device = setup.torch_device()
        self._samples_per_step = samples_per_step
        with seeded(setup.rng):
            last = nn.Linear(width // 2, len(ENDS) + self._added)
            first, second = nn.Linear(inputs - 1, width), nn.Linear(width, width // 2)
        for weights in (last.weight, last.bias, first.weight[:, : self._further]):
            weights.detach().zero_()
        self._online = Mlp(first, second, last).to(self._device)
        for is_further, part in enumerate(self._parts(self._online)):
            for key, array in setup.weights.restore(as_arrays(part), new=bool(is_further)).items():
                part[key].copy_(torch.as_tensor(array))
        self._averaged = copy.deepcopy(self._online).requires_grad_(False)
        """A moving average of the trained weights. Forecasts use it, because the trained weights are noisy."""
        self._optimiser = Adam(self._online, rate, decay=0.1, max_norm=2.0)
        self._layers = self._on_host()
        self._samples, self._inputs = np.zeros(0, _SAMPLE), np.zeros((0, inputs), np.float32)
        self._censored = np.zeros(0, np.int64)
        self._kept = self._trained = self._plan = 0
        self._steps, self._last_span = restored_count(f"{name}.steps", setup), restored_count(f"{name}.reach", setup)
        self._events = np.zeros(len(ENDS))
        self._last_forecast: tuple[Array, Array, Array] | None = None

    def weights(self) -> dict[str, Array]:
        counts = {f"{self._name}.steps": np.array(self._steps), f"{self._name}.reach": np.array(self._last_span)}
        own, further = self._parts(self._averaged)
        return as_arrays(own | further) | counts

    def _parts(self, network: Mlp) -> tuple[dict[str, torch.Tensor], dict[str, torch.Tensor]]:
        """Views of a network's weights by name: those that it always has, and those for `adds` and `more`."""
        own, further = dict(network.state_dict()), {}
        further["0.weight"], own["0.weight"] = own["0.weight"].tensor_split([self._further], dim=1)
        for key in ("4.weight", "4.bias"):
            own[key], further[key] = own[key].tensor_split([len(ENDS)])
        return (
            {f"{self._name}.{key}": values for key, values in own.items()},
            {f"{self._name}_further.{key}": values for key, values in further.items() if values.numel()},
        )

    def _on_host(self) -> list[Array]:
        """The averaged weights as numpy arrays, transposed for the forward pass in `rates`."""
        return [np.ascontiguousarray(weights.cpu().numpy().T) for weights in self._averaged.weights]

    def rates(self, key: Array, inputs: Array, added: Array | None = None, more: Array | None = None) -> Array:
        """Forecasts requests per plan, as (rows, spans), and keeps the inputs for the next call of `observe`.

        Spans that end too far ahead to have been observed yet repeat the rate of the last span that has been.
        """
        if self._further:
            columns = None if added is None else np.log1p(added / _ADDED_UNIT), more, inputs
            inputs = np.hstack([part for part in columns if part is not None])
        first, first_bias, second, second_bias, last, last_bias = self._layers
        hidden = inputs[:, :-1] @ (_SCALE * first)
        hidden = _bias_relu(hidden, first_bias) @ second
        output = _bias_relu(hidden, second_bias) @ last
        rates = np.ascontiguousarray(output[:, : len(ENDS)])
        _add_prior(rates, last_bias[: len(ENDS)], inputs, self._last_span)
        np.exp(rates, out=rates)
        if added is not None:
            factor = np.exp(np.minimum(output[:, len(ENDS) :] + last_bias[len(ENDS) :], _MOST_FACTOR))
            rates[:, :ADDED_SPANS] += factor * added
        self._last_forecast = key, inputs, rates
        return rates

    def observe(self, key: Array, when: Array) -> None:
        """Learns from the keys that were requested since the last call of `rates`, in order of time.

        `when` is each request's time, from 0 at that call to 1 now.
        """
        if self._last_forecast is None:
            return
        forecast_keys, inputs, rates = self._last_forecast
        room = min(self._kept + len(forecast_keys), _BUFFER)
        self._samples, self._inputs = grown(self._samples, room), grown(self._inputs, room)
        order, size = np.argsort(key, kind="stable"), np.sqrt(rates[:, 0] + rates[:, 2])
        chance = size * (min(_LEAST_KEPT + 2 * len(key), _MOST_KEPT) / size.sum())
        sampled = forecast_keys, inputs, chance, self._setup.rng.random(len(forecast_keys))
        self._censored, self._kept = _store_samples(
            self._samples, self._inputs, self._censored, self._kept, self._plan, *sampled, key[order], when[order]
        )
        self._plan += 1
        self._learn()

    def _learn(self) -> None:
        # A new network has the most to learn, so it takes four times as many steps.
        steps = (self._kept - self._trained) * (4 if self._steps < 400 else 1) // self._samples_per_step
        if self._further and self._steps > _MATURE_STEPS:
            steps = steps * _MATURE_STEPS // self._steps
        if steps < 2:
            return
        self._trained, stored = self._kept, min(self._kept, _BUFFER)
        for _ in range(min(steps, _MOST_STEPS)):
            loss = self._step(self._setup.rng.integers(stored, size=_BATCH))
        oldest = self._plan - self._samples["plan"][(self._kept - stored) % _BUFFER]
        self._last_span = max(self._last_span, int(np.searchsorted(ENDS[1:], oldest)))
        self._layers = self._on_host()
        self._setup.log(f"{self._name}_loss", loss.item())

    def _step(self, row: Array) -> torch.Tensor:
        self._steps += 1
        exposed, ended = _exposures(self._samples, row, self._plan)
        # Each span's loss is divided by its usual number of events, or the long spans would dominate.
        self._events += (ended.sum(axis=0) - self._events) * (0.02 if self._events.any() else 1)
        scale = (1 / (self._events + 1)).astype(np.float32)
        inputs, exposure, events = (
            torch.from_numpy(part).to(self._device)
            for part in (self._inputs.take(row, 0), exposed * scale, ended * scale)
        )
        log_rate = self._log_rates(inputs)
        loss: torch.Tensor = (exposure * log_rate.exp() - events * log_rate).sum()
        self._optimiser.descend(loss)
        self._averaged.follow(self._online, max(1 - _AVERAGING, 10 / (self._steps + 9)))
        return loss

    def _log_rates(self, inputs: torch.Tensor) -> torch.Tensor:
        output: torch.Tensor = self._online(_SCALE * inputs[:, :-1])
        if not self._added:
            return (output + inputs[:, -1:]).clamp(max=_LOG_RATES[1])
        own, factor = output.split([len(ENDS), ADDED_SPANS], dim=1)
        added = factor.clamp(max=_MOST_FACTOR).exp() * inputs[:, :ADDED_SPANS].expm1() * _ADDED_UNIT
        added = nn.functional.pad(added, (0, len(ENDS) - ADDED_SPANS))
        return torch.log((own + inputs[:, -1:]).clamp(*_LOG_RATES).exp() + added)


@kernel
def _bias_relu(hidden: Array, bias: Array) -> Array:
    for row in range(len(hidden)):
        for k in range(len(bias)):
            hidden[row, k] = max(hidden[row, k] + bias[k], np.float32(0))
    return hidden


@kernel
def _add_prior(output: Array, bias: Array, inputs: Array, last_span: int) -> None:
    """Turns the MLP's output into clipped log rates, in place, by adding the last bias and the log prior."""
    for row in range(len(output)):
        for k in range(len(bias)):
            log_rate = output[row, k] + bias[k] + inputs[row, -1] if k <= last_span else output[row, last_span]
            output[row, k] = min(max(log_rate, _LOG_RATES[0]), _LOG_RATES[1])


@inline
def _hashed(key: int) -> int:
    return (key + 977 * (key >> 32)) & 0x3FFF


@inline
def _first_request(wanted: int, key: Array, when: Array, key_filter: Array) -> float:
    """The time of the first request for `wanted` among the sorted `key`, or infinity if there is none."""
    at = np.searchsorted(key, wanted) if key_filter[_hashed(wanted)] else len(key)
    return float(when[at]) if at < len(key) and key[at] == wanted else np.inf


@allocating_kernel
def _store_samples(
    samples: Array,
    kept_inputs: Array,
    censored: Array,
    kept: int,
    plan: int,
    forecast_keys: Array,
    inputs: Array,
    chances: Array,
    uniform: Array,
    key: Array,
    when: Array,
) -> tuple[Array, int]:
    """Ends the waits of the censored samples whose key was requested, and samples the rows of the last forecast.

    `key` and `when` are the new requests, sorted by key. `chances` are the probabilities of keeping each row if it was
    not requested, and `uniform` has a random number for each row. `censored` holds the numbers of the samples that are
    still waiting, and `kept` counts all samples so far. Returns the new values of those two.
    """
    # Nearly every key has had no request. A Bloom filter with one hash shows that without a binary search.
    key_filter = np.zeros(1 << 14, np.bool_)
    for one in key:
        key_filter[_hashed(one)] = True

    still_censored, count = np.empty(len(censored) + len(forecast_keys), np.int64), 0
    for number in censored:
        sample = samples[number % _BUFFER]
        if number >= kept - _BUFFER and plan - sample.plan < ENDS[-1]:
            sample.wait = plan - sample.plan + _first_request(sample.key, key, when, key_filter)
            still_censored[count] = number
            count += sample.wait == np.inf

    for row in range(len(forecast_keys)):
        wait = _first_request(forecast_keys[row], key, when, key_filter)
        chance = min(_MOST_KEPT / len(key) if wait < np.inf else chances[row], 1.0)
        if uniform[row] < chance:
            for k in range(inputs.shape[1]):
                kept_inputs[kept % _BUFFER, k] = inputs[row, k]
            sample = samples[kept % _BUFFER]
            sample.key, sample.plan, sample.wait, sample.weight = forecast_keys[row], plan, wait, 1 / chance
            still_censored[count] = kept
            count += wait == np.inf
            kept += 1
    return still_censored[:count], kept


@allocating_kernel
def _exposures(samples: Array, rows: Array, plan: int) -> tuple[Array, Array]:
    """Returns two weighted (rows, spans) arrays: each sample's time at risk, and whether its request came then."""
    exposed, ended = np.zeros((len(rows), len(ENDS)), np.float32), np.zeros((len(rows), len(ENDS)), np.float32)
    for at, row in enumerate(rows):
        sample = samples[row]
        waited = min(sample.wait, plan - sample.plan)
        for k in range(len(ENDS)):
            exposed[at, k] = sample.weight * min(max(waited - _STARTS[k], 0), SPANS[k])
            ended[at, k] = sample.weight * (_STARTS[k] < sample.wait <= ENDS[k])
    return exposed, ended
