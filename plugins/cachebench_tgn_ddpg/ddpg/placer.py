"""The placer `ddpg`: learns online where to prefetch, which tasks to offload and which results to keep."""

from dataclasses import replace

from cachebench.arrays import Array
from cachebench.stages import Copies, Forecast, Observation, Placer, Plan, Scores, Setup
from cachebench_tgn_ddpg.ddpg.computing import Computing
from cachebench_tgn_ddpg.ddpg.prefetching import Prefetching
from cachebench_tgn_ddpg.settings import DdpgSettings


class Ddpg(Placer):
    min_requests = 1
    tunable = (
        *("train", "noise", "buffer", "batch", "updates", "actor_rate", "critic_rate"),
        *("candidates", "trusted_slots", "trusted_uses", "hit_reward"),
    )

    def __init__(self, settings: DdpgSettings, setup: Setup) -> None:
        if setup.frozen:
            settings = replace(settings, train=False, noise=0)
        super().__init__(settings, setup)
        self._prefetching = Prefetching(settings, setup) if settings.prefetch and setup.prefetch_budget else None
        self._computing = Computing(settings, setup) if "tasks" in setup.has else None

    def weights(self) -> dict[str, Array]:
        agents = [self._prefetching.agent] if self._prefetching else []
        agents += self._computing.agents if self._computing else []
        return {name: array for agent in agents for name, array in agent.weights().items()}

    def place(self, seen: Observation, forecast: Forecast, scores: Scores) -> Plan:
        return Plan(
            prefetch=self._prefetching.decide(seen, forecast, scores) if self._prefetching else Copies(),
            tasks=self._computing.decide(seen) if self._computing else None,
        )
