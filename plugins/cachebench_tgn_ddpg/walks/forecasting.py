"""Forecasts each cache's requests from its users' walks, and trains the network on the requests that then came."""

import numpy as np
import torch
from torch import Tensor

from cachebench.arrays import Array, grown, pair_keys, split_keys
from cachebench.sorting import distinct, picked, positions
from cachebench.stages import Observation, Setup
from cachebench.toolkit.history import HALF_LIVES, DecayedSums
from cachebench.toolkit.networks import Adam, restore, restored_count, seeded, tensor, weights_of
from cachebench.toolkit.presence import audiences
from cachebench_baselines.hazard.request_log import RequestLog, position
from cachebench_baselines.hazard.survival import ADDED_SPANS, SPANS
from cachebench_tgn_ddpg.settings import TgnSettings
from cachebench_tgn_ddpg.walks import sampling
from cachebench_tgn_ddpg.walks.network import WalkNetwork
from cachebench_tgn_ddpg.walks.sampling import CONTEXT, HORIZON, QUERY, Walks

# A plan shares out this many matches for each new request, but each user gets a number within these limits.
_MATCHES_PER_REQUEST, _MATCHES = 16, (8, 128)
# The network takes this many queries at once, and a plan keeps as many for training.
_QUERIES = 256
_BUFFER, _BATCH_MATCHES, _MOST_STEPS = 1 << 15, 1536, 8
_LEARNING_RATE, _HALVING_STEPS = 0.02, 200
# The requests that are added to every item's count, so that no share is 0.
_PRIOR_COUNT = 0.3


class WalkForecaster:
    """The head's `NextRequests`."""

    def __init__(self, settings: TgnSettings, setup: Setup) -> None:
        self._train, self._setup, self._device = settings.train, setup, setup.torch_device()
        with seeded(setup.rng):
            self._network = WalkNetwork(settings.width).to(self._device)
        restore(self._network, "walks", setup, new=True)
        self._optimiser = Adam(self._network, _LEARNING_RATE, max_norm=1.0)
        self._counts = DecayedSums(HALF_LIVES[-2:-1])
        self._context, self._scratch = np.zeros(1, CONTEXT), np.zeros((0, 4), np.int64)
        self._active, self._queries = np.zeros(0, np.int64), np.zeros(_BUFFER, QUERY)
        self._kept = [0] * HORIZON
        """How many queries had been kept by the end of each of the last plans."""
        self._plan, self._searched, self._trained, self._steps = 0, 0, 0, restored_count("walks.steps", setup, new=True)

    def weights(self) -> dict[str, Array]:
        return weights_of(self._network, "walks") | {"walks.steps": np.array(self._steps)}

    def forecast(self, seen: Observation, log: RequestLog, cell: Array, plan_s: float) -> tuple[Array, Array]:
        self._plan += 1
        self._add_context(seen, log)
        if self._train:
            self._learn(log)
        queries, targets, rates = self._ask(seen, log, cell, plan_s), [], []
        if not self._steps:
            return np.zeros(0, np.int64), np.zeros((0, ADDED_SPANS))
        for first in range(0, len(queries), _QUERIES):
            with torch.no_grad():
                walks, of_targets, _ = self._rates(log, queries[first : first + _QUERIES])
            targets.append(walks.targets + (first << 32))
            rates.append(of_targets.cpu().numpy())
        query, item = split_keys(np.concatenate(targets))
        terminal = seen.users.terminal[self._active][query]
        cache, row = audiences(cell[terminal], seen.terminals.cache[terminal])
        keys, at = np.unique(pair_keys(cache, item[row]), return_inverse=True)
        return keys, np.column_stack([np.bincount(at, rate[row], len(keys)) for rate in np.concatenate(rates).T])

    def _add_context(self, seen: Observation, log: RequestLog) -> None:
        requests, terminals, items = seen.requests, seen.terminals, len(seen.items)
        self._context, self._scratch = grown(self._context, len(log.entries)), grown(self._scratch, items)
        self._counts.reserve(items)
        before, terminal = log.count - len(requests), seen.users.terminal[requests.user]
        new = np.zeros(len(requests), CONTEXT)
        new["plan"], new["cell"], new["velocity"] = self._plan, requests.cell, terminals.velocity[terminal]
        new["xy"] = terminals.xy[terminal] - new["velocity"] * (seen.time_s - requests.time_s)[:, None]
        total = self._counts.totals(before) + _PRIOR_COUNT * items
        new["share"] = (self._counts.read(requests.item, before)[:, 0] + _PRIOR_COUNT) / total
        number = np.arange(before, log.count) + 1
        self._context[position(number)] = new
        self._counts.add(requests.item, number)

    def _ask(self, seen: Observation, log: RequestLog, cell: Array, plan_s: float) -> Array:
        """Makes a query for each user who has made a request in the last two plans, and keeps some for training."""
        lately = self._context["plan"][position(log.last_of_user[self._active])] >= self._plan - 1
        self._active = user = distinct(self._active[lately], seen.requests.user)
        queries = np.zeros(len(user), QUERY)
        queries["request"], queries["cell"] = log.last_of_user[user], cell[seen.users.terminal[user]]
        queries["count"], queries["plan"] = log.count, self._plan
        queries["now_s"], queries["plan_s"] = seen.time_s, plan_s
        queries["matches"] = np.clip(_MATCHES_PER_REQUEST * len(seen.requests) // len(user), *_MATCHES)
        kept = queries[self._setup.rng.permutation(len(queries))[:_QUERIES]]
        self._queries[(self._kept[-1] + np.arange(len(kept))) % _BUFFER] = kept
        self._kept = [*self._kept[1:], self._kept[-1] + len(kept)]
        return queries

    def _rates(self, log: RequestLog, queries: Array) -> tuple[Walks, Tensor, Tensor]:
        walks = sampling.find(log.entries, self._context, log.overwritten, self._scratch, self._searched + 1, queries)
        self._searched += len(queries)
        inputs = (tensor(part, self._device) for part in walks[:-1])
        of_targets, rest = self._network(*inputs, (len(queries), len(walks.targets)))
        return walks, of_targets, rest

    def _learn(self, log: RequestLog) -> None:
        """Trains on the queries whose outcomes are complete, and less often as training goes on."""
        first, complete = max(self._kept[-1] - _BUFFER, 0), self._kept[0]
        if not (steps := (complete - self._trained) // (8 + self._steps // 4)):
            return
        self._trained = complete
        for _ in range(min(steps, _MOST_STEPS)):
            queries = self._queries[self._setup.rng.integers(first, complete, _BATCH_MATCHES // _MATCHES[0]) % _BUFFER]
            if not len(queries := queries[queries["request"] > log.overwritten]):
                return
            loss = self._loss(log, queries[np.cumsum(queries["matches"]) <= _BATCH_MATCHES])
            self._steps += 1
            self._optimiser.set_rate(_LEARNING_RATE / (1 + self._steps / _HALVING_STEPS))
            self._optimiser.descend(loss)
        self._setup.log("walks_loss", loss.item())

    def _loss(self, log: RequestLog, queries: Array) -> Tensor:
        """The Poisson loss of the requests that followed the queries, with each span scaled to one plan.

        A user's rate for an item is that of the walks to it, plus its share of the requests that no walk explains.
        """
        walks, of_targets, rest = self._rates(log, queries)
        keys, spans, shares = sampling.outcomes(log.entries, self._context, queries)
        order = np.argsort(walks.targets)
        rows = picked(order, positions(walks.targets[order], keys), len(order))
        row, query, span, share, weight = (
            tensor(part, self._device) for part in (rows, keys >> 32, spans, shares, 1 / SPANS[spans])
        )
        rate = torch.nn.functional.pad(of_targets, (0, 0, 0, 1))[row, span] + rest[query, span] * share
        return (of_targets.sum() + rest.sum() - (weight * (rate + 1e-12).log()).sum()) / len(queries)
