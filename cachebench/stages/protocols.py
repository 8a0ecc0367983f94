"""Base classes of the slot stages.

A plan is made at the end of each slot that had a request, and then after 2, 4, 8, ... idle slots. The predictor, the
scorer and the placer are called in that order with the same observation. Arrays that they are given are read-only.

A stage that can be trained has a method `weights() -> dict[str, Array]`. It returns what would hold in another
episode, and so nothing by item or user number. Each episode builds the stage anew, with that as `setup.weights`.
"""

from abc import ABC, abstractmethod
from typing import Any

from cachebench.stages.decisions import Forecast, Plan, Scores
from cachebench.stages.observation import Observation
from cachebench.stages.setup import Setup


class SlotStage:
    min_requests = 0
    """The policy sleeps through slots until this many requests have come since its last plan. It may change."""
    tunable: tuple[str, ...] = ()
    """The settings that may differ from those that its weights were trained with, such as "learning_rate"."""

    def __init__(self, settings: Any, setup: Setup) -> None:
        self.settings, self.setup = settings, setup


class Predictor(SlotStage, ABC):
    @abstractmethod
    def predict(self, seen: Observation) -> Forecast:
        """Learns from `seen.requests`, then forecasts the next slot."""


class Scorer(SlotStage, ABC):
    @abstractmethod
    def score(self, seen: Observation, forecast: Forecast) -> Scores:
        """Values copies. Without a predictor the forecast is empty."""


class Placer(SlotStage, ABC):
    @abstractmethod
    def place(self, seen: Observation, forecast: Forecast, scores: Scores) -> Plan:
        """Decides what to move before the next request. Without a scorer the scores are empty."""
