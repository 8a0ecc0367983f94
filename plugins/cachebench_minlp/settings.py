"""The types and ranges of the placer's settings. Their values and meanings are in conf/placer/minlp.yaml."""

from dataclasses import dataclass

from cachebench.config import between, positive


@dataclass
class MinlpSettings:
    deadlines: bool
    common_queue: bool
    drop: bool
    misses_load: bool
    gap: float = between(0, 1, search=False)
    node_limit: int = between(1)
    candidates: int = between(0, 1_000_000)
    task_candidates: int = between(0, 1000)
    horizon: float = positive(10_000)
    trusted_uses: float = between(0, 10)
    margin: float = between(0, 1000)
    popularity_weight: float = between(0, 1000)
