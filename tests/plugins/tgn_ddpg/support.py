from dataclasses import replace

import numpy as np

from cachebench import Component, hookimpl
from cachebench.config.compose import compose
from cachebench.config.registry import Registry
from cachebench.stages import Forecast, Placer, Plan, Predictor


def settings_of(group, **changes):
    return replace(compose({"policy": "tgn_ddpg"}, Registry()).stages[group].settings, **changes)


class Probe:
    """A plugin with the predictor `given`, which calls `forecast(seen)`, and the placer `probe`, which keeps its
    inputs and calls `plan(seen)`."""

    def __init__(self, forecast=lambda seen: Forecast(), plan=lambda seen: Plan()):
        self.calls = calls = []
        probe = self

        class Given(Predictor):
            def predict(self, seen):
                return forecast(seen)

        class Keeping(Placer):
            def place(self, seen, forecast, scores):
                probe.setup = self.setup
                calls.append((seen, forecast, scores))
                return plan(seen)

        self.predictor, self.placer = Given, Keeping

    @hookimpl
    def cachebench_predictors(self):
        return [Component("given", "", self.predictor)]

    @hookimpl
    def cachebench_placers(self):
        return [Component("probe", "", self.placer)]


def at_edge(seen, requests, after_request=None):
    """A forecast for cache 0, from a dict by item, of the items that are known."""
    known = {item: value for item, value in requests.items() if item < len(seen.items)}
    item = np.array(list(known), int)
    return Forecast(np.zeros_like(item), item, np.array(list(known.values()), float), after_request)
