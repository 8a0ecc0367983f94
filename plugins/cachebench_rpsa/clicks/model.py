"""Step S201: each user's chance of requesting each candidate, learned from the requests since the last forecast."""

import numpy as np

from cachebench.arrays import CHUNK, Array
from cachebench.sorting import Ranks, picked, positions
from cachebench.stages import Observation, Setup
from cachebench.toolkit.history import RunningRatio
from cachebench_rpsa.audience import Audience
from cachebench_rpsa.candidates import AGE_BINS, POPULARITY_FEATURES, Candidates, content
from cachebench_rpsa.clicks import labels
from cachebench_rpsa.clicks.machines import Machines, Samples
from cachebench_rpsa.clicks.repeats import RepeatDecay, Returns
from cachebench_rpsa.history import History
from cachebench_rpsa.settings import FmTensorSettings

# A plan learns from at most this many of its latest requests, since it looks up each requester with each item.
_BATCH = 2048


class Clicks:
    def __init__(self, settings: FmTensorSettings, setup: Setup, features: int) -> None:
        self._settings, self._setup = settings, setup
        features += POPULARITY_FEATURES * settings.popularity
        self.machines = Machines(settings.clicks, features, setup.rng, setup.frozen)
        self.history, self._decay, self._returns = History(), RepeatDecay(settings.repeat_decay), Returns()
        self._covered, self._coverage, self._not_returns = RunningRatio(), 1.0, 1.0
        # The parameters of the age bins, which are the last features, are stored as a part of their own.
        of_bins = np.arange(features) >= features - AGE_BINS * settings.popularity
        self._of_bins = np.append(False, np.tile(of_bins, 1 + settings.clicks.rank))
        fresh = self.weights()
        bins = {"age_bins": fresh.pop("age_bins")} if settings.popularity else {}
        stored = setup.weights.restore(fresh) | setup.weights.restore(bins, new=True)
        self.machines.pooled[..., ~self._of_bins] = stored.pop("pooled_machine")
        self.machines.pooled[..., self._of_bins] = stored.pop("age_bins", 0)
        for name, array in stored.items():
            fresh[name][...] = array

    def weights(self) -> dict[str, Array]:
        bins = {"age_bins": self.machines.pooled[..., self._of_bins]} if self._settings.popularity else {}
        return bins | {
            "pooled_machine": self.machines.pooled[..., ~self._of_bins],
            "repeats": self._decay.counts,
            "returns.excess": self._returns.excess,
            "returns.exposure": self._returns.exposure,
        }

    def learn(self, seen: Observation, candidates: Candidates | None, audience: Audience | None) -> None:
        """Learns from the new requests.

        `candidates` and `audience` are those of the last forecast, so that no sample's features include its own
        request.
        """
        self.machines.reserve(len(seen.users))
        self.history.reserve(len(seen.users), len(seen.items))
        if candidates and audience and len(seen.requests):
            self._train(seen, candidates, audience)
        self.history.add(seen.requests.user, seen.requests.item)

    def _train(self, seen: Observation, candidates: Candidates, audience: Audience) -> None:
        batch = min(_BATCH, candidates.most_users)
        user, item = seen.requests.user[-batch:], seen.requests.item[-batch:]
        negatives, rng, column = self._settings.clicks.negatives, self._setup.rng, positions(candidates.item, item)
        self._coverage = self._covered.update((column >= 0).sum(), len(item))
        if self._settings.popularity:
            items, x = candidates.item, candidates.x
            pairs = labels.against_other_items(user[column >= 0], column[column >= 0], candidates.share, negatives, rng)
        else:
            items, column = np.unique(item, return_inverse=True)
            x, pairs = content(seen, items), labels.against_other_users(user, column, audience.present, negatives, rng)

        users = Ranks(pairs.user.ravel())
        earlier = self.history.earlier(users.values, items)
        at = positions(earlier.pair, users.of(pairs.user) * len(items) + pairs.column)
        repeated, times = at >= 0, picked(earlier.times, at)
        if not self._setup.frozen:
            self._decay.learn(repeated)
            in_audience = positions(audience.users, pairs.user[:, 0]) >= 0
            self._returns.learn(len(item), earlier.age[at[repeated[:, 0] & in_audience, 0]])

        # The repeat decay has already made real clicks rarer. Negatives are thinned by the same factor, so that the
        # machines learn the probability without the decay.
        label, used = np.zeros_like(repeated), rng.random(repeated.shape) < self._decay.omega**times
        label[:, 0] = used[:, 0] = True
        if not self._settings.popularity:
            used[:, 1:] &= pairs.user[:, 1:] != pairs.user[:, :1]
        if self._settings.fm and used.any():
            loss = self.machines.learn(Samples(pairs.user[used], x[pairs.column[used]], label[used]))
            self._setup.log("click_loss", loss)
            self._setup.log("repeat_decay", self._decay.omega)

    def forecast(self, candidates: Candidates, audience: Audience) -> Array:
        """Returns (users + 1, items): click probabilities, or shares of each user's requests, as `output` says.

        The last row is for unknown users.
        """
        s, users = self._settings, audience.users
        shares = candidates.share.astype(np.float32)
        chance: Array = self._chances(candidates, audience) if s.fm else np.tile(shares, (len(users) + 1, 1))
        (again, times, age), flat = self.history.earlier(users, candidates.item), chance.reshape(-1)
        if self._decay.omega < 1:
            flat[again] *= self._decay.omega**times
        if s.output == "mean_click":
            return chance
        chance *= self._coverage * self._not_returns / np.maximum(chance.sum(axis=1, keepdims=True), 1e-30)
        if s.returns:
            row = again // len(candidates.item)
            activity = audience.weights[~self._setup.is_vehicle[audience.caches]].sum(axis=0)
            returns = self._returns.forecast(age, flat[again] * activity[row])
            flat[again] += returns / np.maximum(activity, 1e-9)[row]
            # Repeat requests take their share from the machines' share, which converges so that the two sum to 1.
            excess = float(activity @ chance.sum(axis=1) + 1e-9) / (self._coverage + 1e-9)
            chance /= excess
            self._not_returns = min(max(self._not_returns / excess, 0.01), 1.0)
        return chance

    def _chances(self, candidates: Candidates, audience: Audience) -> Array:
        """The machines' click probabilities, corrected for how the negative samples were drawn."""
        s, chance = self._settings, self.machines.logits(audience.users, candidates.x)
        # Without `popularity`, the negatives were only a sample of the users who did not request the item.
        drawn = min(1.0, s.clicks.negatives / max(len(audience.present) - 1, 1))
        odds = (s.clicks.negatives * candidates.share).astype(np.float32) if s.popularity else drawn
        step = 1 + CHUNK // len(candidates.item)
        for first in range(0, len(chance), step):
            rows = chance[first : first + step]
            np.exp(rows.clip(-30, 30, out=rows), out=rows)
            rows *= odds
            rows /= 1 + rows
        return chance
