"""A stage whose weights say exactly what it has been shown."""

from dataclasses import dataclass

import numpy as np

from cachebench import Component, hookimpl
from cachebench.stages import Placer, Plan
from cachebench.updaters import Updater

SMALL = {"scenario": "single", "workload": "zipf", "requests": 2000, "items": 100, "capacity": 10}


@dataclass
class CounterSettings:
    width: int = 2
    flavour: str = "plain"
    rate: float = 1.0
    cheats: bool = False


class Counter(Placer):
    """A placer whose weights count the episodes that it has played and the requests that it has seen."""

    tunable = ("rate", "cheats")
    built = []  # noqa: RUF012

    def __init__(self, settings, setup):
        super().__init__(settings, setup)
        self.built.append(self)
        self.seen, self.draw = [], setup.rng.random()
        self.counts = setup.weights.restore({"counts": np.zeros(settings.width, np.int64)})["counts"]
        self.start = self.counts.tolist()
        self.learns = settings.cheats or not setup.frozen
        self.counts[0] += self.learns

    def place(self, seen, forecast, scores):
        self.seen += seen.requests.time_s.tolist()
        self.counts[1] += len(seen.requests) * self.learns
        return Plan()

    def weights(self):
        return {"counts": self.counts}


class Tallying(Updater):
    """FIFO, whose weight is its number of insertions."""

    def __init__(self, settings, setup, cache):
        super().__init__(settings, setup, cache)
        self.rows, self.learned = {}, setup.weights.restore({f"inserts.{cache}": np.zeros(())})

    def insert(self, row, event):
        self.rows[row] = None
        self.learned[f"inserts.{self.cache}"] += not self.setup.frozen

    def evict(self, row, event):
        self.remove(victim := next(iter(self.rows)), event)
        return victim

    def remove(self, row, event):
        del self.rows[row]

    def weights(self):
        return self.learned


class Plugin:
    def __init__(self, placer=Counter):
        self.placer = placer

    @hookimpl
    def cachebench_placers(self):
        return [Component("counter", "", self.placer, CounterSettings)]

    @hookimpl
    def cachebench_updaters(self):
        return [Component("tallying", "", Tallying)]
