"""Step S201: each user's chance of requesting each candidate, learned from the requests since the last forecast."""

import numpy as np

from cachebench.arrays import CHUNK, Array
from cachebench.sorting import Ranks, picked, positions
from cachebench.stages import Observation, Setup
from cachebench.toolkit.history import RunningRatio
from cachebench_rpsa.audience import Seating
from cachebench_rpsa.candidates import POPULARITY_FEATURES, Offer, content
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
        self._offered, self._coverage, self._not_returns = RunningRatio(), 1.0, 1.0
        fresh = self.weights()
        for name, stored in setup.weights.restore(fresh).items():
            fresh[name][...] = stored

    def weights(self) -> dict[str, Array]:
        return {
            "pooled_machine": self.machines.pooled,
            "repeats": self._decay.counts,
            "returns.excess": self._returns.excess,
            "returns.exposure": self._returns.exposure,
        }

    def learn(self, seen: Observation, offer: Offer | None, seating: Seating | None) -> None:
        """`offer` and `seating` are those of the last forecast, so no sample's features know of its own request."""
        self.machines.reserve(len(seen.users))
        self.history.reserve(len(seen.users), len(seen.items))
        if offer and seating and len(seen.requests):
            self._train(seen, offer, seating)
        self.history.add(seen.requests.user, seen.requests.item)

    def _train(self, seen: Observation, offer: Offer, seating: Seating) -> None:
        batch = min(_BATCH, offer.most_users)
        user, item = seen.requests.user[-batch:], seen.requests.item[-batch:]
        negatives, rng, column = self._settings.clicks.negatives, self._setup.rng, positions(offer.item, item)
        self._coverage = self._offered.update((column >= 0).sum(), len(item))
        if self._settings.popularity:
            items, x = offer.item, offer.x
            pairs = labels.against_other_items(user[column >= 0], column[column >= 0], offer.share, negatives, rng)
        else:
            items, column = np.unique(item, return_inverse=True)
            x, pairs = content(seen, items), labels.against_other_users(user, column, seating.present, negatives, rng)

        users = Ranks(pairs.user.ravel())
        earlier = self.history.earlier(users.values, items)
        at = positions(earlier.pair, users.of(pairs.user) * len(items) + pairs.column)
        repeated, times = at >= 0, picked(earlier.times, at)
        if not self._setup.frozen:
            self._decay.learn(repeated)
            seated = positions(seating.users, pairs.user[:, 0]) >= 0
            self._returns.learn(len(item), earlier.age[at[repeated[:, 0] & seated, 0]])

        # Negatives are thinned by the decay, as the clicks have been, so the machines learn the undecayed chance.
        label, used = np.zeros_like(repeated), rng.random(repeated.shape) < self._decay.omega**times
        label[:, 0] = used[:, 0] = True
        if not self._settings.popularity:
            used[:, 1:] &= pairs.user[:, 1:] != pairs.user[:, :1]
        if self._settings.fm and used.any():
            loss = self.machines.learn(Samples(pairs.user[used], x[pairs.column[used]], label[used]))
            self._setup.log("click_loss", loss)
            self._setup.log("repeat_decay", self._decay.omega)

    def forecast(self, offer: Offer, seating: Seating) -> Array:
        """(users + 1, items), with a last row for strangers: click probabilities, or shares of the user's requests."""
        s, users = self._settings, seating.users
        shares = offer.share.astype(np.float32)
        chance: Array = self._chances(offer, seating) if s.fm else np.tile(shares, (len(users) + 1, 1))
        (again, times, age), flat = self.history.earlier(users, offer.item), chance.reshape(-1)
        if self._decay.omega < 1:
            flat[again] *= self._decay.omega**times
        if s.output == "mean_click":
            return chance
        chance *= self._coverage * self._not_returns / np.maximum(chance.sum(axis=1, keepdims=True), 1e-30)
        if s.returns:
            row = again // len(offer.item)
            activity = seating.weights[: self._setup.edges].sum(axis=0)
            returns = self._returns.forecast(age, flat[again] * activity[row])
            flat[again] += returns / np.maximum(activity, 1e-9)[row]
            # Returns take their share from the machines', which settles where the two add up to the whole.
            excess = float(activity @ chance.sum(axis=1) + 1e-9) / (self._coverage + 1e-9)
            chance /= excess
            self._not_returns = min(max(self._not_returns / excess, 0.01), 1.0)
        return chance

    def _chances(self, offer: Offer, seating: Seating) -> Array:
        """The machines' click probabilities, corrected for how the negative samples were drawn."""
        s, chance = self._settings, self.machines.logits(seating.users, offer.x)
        # Without `popularity`, only some of the users who let an item pass were drawn.
        drawn = min(1.0, s.clicks.negatives / max(len(seating.present) - 1, 1))
        odds = (s.clicks.negatives * offer.share).astype(np.float32) if s.popularity else drawn
        step = 1 + CHUNK // len(offer.item)
        for first in range(0, len(chance), step):
            rows = chance[first : first + step]
            np.exp(rows.clip(-30, 30, out=rows), out=rows)
            rows *= odds
            rows /= 1 + rows
        return chance
