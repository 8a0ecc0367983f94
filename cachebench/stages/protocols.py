"""The base classes of the slot stages: predictor, scorer and placer.

A plan is made at the end of each slot that had a request, and then after 2, 4, 8, ... idle slots. The predictor, the
scorer and the placer are called in that order with the same observation. Arrays that they are given are read-only.

A stage that can be trained has a method `weights() -> dict[str, Array]`. The method returns only what is still valid in
another episode, and so nothing that is indexed by item or user number. Each episode builds the stage anew, and passes
those arrays to it as `setup.weights`.
"""

from abc import ABC, abstractmethod
from typing import Any

from cachebench.stages.decisions import Forecast, Plan, Scores
from cachebench.stages.observation import Observation
from cachebench.stages.setup import Setup


class SlotStage:
    """The common base of the predictor, the scorer and the placer. `settings` is the component's settings dataclass."""

    min_requests = 0
    """The number of new requests that must arrive before the next plan. Until then, no slot stage is called.

    The engine takes the largest value among the policy's stages. A stage may change its value during a run.
    """
    tunable: tuple[str, ...] = ()
    """The names of settings, such as "learning_rate", that may differ from those used to train the stage's weights."""

    def __init__(self, settings: Any, setup: Setup) -> None:
        self.settings, self.setup = settings, setup


class Predictor(SlotStage, ABC):
    """The stage that forecasts demand (popularity prediction)."""

    @abstractmethod
    def predict(self, seen: Observation) -> Forecast:
        """Learns from `seen.requests`, then forecasts the next slot."""


class Scorer(SlotStage, ABC):
    """The stage that turns forecast demand into the value of holding each copy."""

    @abstractmethod
    def score(self, seen: Observation, forecast: Forecast) -> Scores:
        """Returns the value of holding each copy for the next slot. Without a predictor, `forecast` is empty."""


class Placer(SlotStage, ABC):
    """The stage that decides what to prefetch and drop (proactive content placement), and where to compute tasks."""

    @abstractmethod
    def place(self, seen: Observation, forecast: Forecast, scores: Scores) -> Plan:
        """Returns the plan, which is applied before the next request. Without a scorer, `scores` is empty."""
