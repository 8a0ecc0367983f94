"""The result of one run."""

from __future__ import annotations

from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any

import numpy as np

from cachebench.arrays import Array

if TYPE_CHECKING:
    import polars


def _no_series() -> dict[str, Array]:
    return {"time_s": np.zeros(0), "requests": np.zeros(0, np.int64), "hits": np.zeros(0, np.int64)}


@dataclass
class Result:
    """Every field but `columns` is a key of the run's entry in results.json."""

    policy: str
    kind: str
    scenario: str
    seed: int
    overrides: dict[str, Any]
    config: dict[str, Any]
    limits: dict[str, Any]
    input: dict[str, Any]
    versions: dict[str, str]
    notes: list[str]
    label: str = ""
    """The name under which the run is compared: the policy's, or that of a variant with its own settings."""
    swept: dict[str, Any] = field(default_factory=dict)
    """The run's value of each key that its comparison sweeps, other than the seed."""
    seed_matters: bool = True
    """False if nothing in the run was random, so that every seed gives these metrics."""
    status: str = "ok"
    error: str | None = None
    metrics: dict[str, Any] = field(default_factory=dict)
    timing: dict[str, float] = field(default_factory=dict)
    logs: dict[str, dict[str, float | None]] = field(default_factory=dict)
    columns: dict[str, Array] = field(default_factory=_no_series, repr=False, compare=False)

    def __post_init__(self) -> None:
        self.label = self.label or self.policy

    @property
    def series(self) -> polars.DataFrame:
        """A row for each busy slot."""
        import polars

        return polars.DataFrame(self.columns, nan_to_null=True)

    def as_json(self) -> dict[str, Any]:
        return {one.name: getattr(self, one.name) for one in fields(self) if one.name != "columns"}
