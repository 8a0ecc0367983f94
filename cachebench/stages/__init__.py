"""The interface of the three stages that run each slot: what they are given, and what they return."""

from cachebench.stages.decisions import (
    ANY_CACHE,
    LEAST_CPU_SHARE,
    TASK_FEATURES,
    Copies,
    Forecast,
    Plan,
    Scores,
    TaskRule,
    TaskTable,
)
from cachebench.stages.observation import Contents, Evictions, Items, Observation, Requests, Terminals, Users
from cachebench.stages.pairs import Pairs
from cachebench.stages.protocols import Placer, Predictor, Scorer
from cachebench.stages.served import Served
from cachebench.stages.setup import Future, Setup
from cachebench.stages.slots import slot_of
from cachebench.stages.weights import Misfit, Weights

__all__ = [
    "ANY_CACHE",
    "LEAST_CPU_SHARE",
    "TASK_FEATURES",
    "Contents",
    "Copies",
    "Evictions",
    "Forecast",
    "Future",
    "Items",
    "Misfit",
    "Observation",
    "Pairs",
    "Placer",
    "Plan",
    "Predictor",
    "Requests",
    "Scorer",
    "Scores",
    "Served",
    "Setup",
    "TaskRule",
    "TaskTable",
    "Terminals",
    "Users",
    "Weights",
    "slot_of",
]
