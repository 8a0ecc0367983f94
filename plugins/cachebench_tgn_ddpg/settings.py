"""The types and ranges of the four stages' settings. Their values and meanings are in conf/."""

from dataclasses import dataclass

from cachebench.config import between, positive
from cachebench_baselines.settings import HazardSettings


@dataclass(kw_only=True)
class TgnSettings(HazardSettings):
    network: bool
    groups: bool
    handover: bool
    new_groups: bool
    virtual_edges: bool
    freshness_gate: bool
    freshness_weights: bool
    split_edges: bool
    decoder: bool
    prior: bool
    head: bool
    walks: bool
    item_inputs: bool
    group_count: int = between(1, 64)
    join_similarity: float = between(-1, 1)
    regroup_requests: int = between(1)
    semantic_similarity: float = between(-1, 1)
    virtual_degree: int = between(1, 64)
    freshness_slots: float = positive()
    freshness_threshold: float = between(0, 1)
    neighbours: int = between(1, 32)
    width: int = between(2, 1024)
    batch: int = between(1, 1_000_000)
    learning_rate: float = positive(0.1)


@dataclass
class BenefitSettings:
    use_time: bool
    use_count: bool
    marginal: bool
    popularity_weight: float = between(0, 1000)
    gain_weight: float = between(0, 1000)
    surprise_weight: float = between(0, 1000)


@dataclass
class DdpgSettings:
    prefetch: bool
    offload: bool
    keep: bool
    train: bool
    replay: bool
    soft_targets: bool
    net_gain: bool
    shaping: bool
    allowance_price: bool
    residual: bool
    noise: float = between(0, 10)
    noise_reversion: float = between(0, 1)
    candidates: int = between(1, 100_000)
    horizon: int = between(1, 10_000, search=True)
    trusted_slots: float = positive(1000)
    trusted_uses: float = between(0, 10)
    hit_reward: float = between(0, 1000)
    deadline_penalty: float = between(0, 1000)
    width: int = between(2, 4096)
    buffer: int = between(1, 10_000_000)
    batch: int = between(1, 100_000)
    updates: int = between(1, 1000)
    gamma: float = between(0, 1)
    actor_rate: float = positive(1)
    critic_rate: float = positive(1)
    actor_target_rate: float = positive(1)
    critic_target_rate: float = positive(1)


@dataclass
class PopularitySettings:
    correction: bool
    one_location: bool
    stale_after: int | None = between(1, search=False)
