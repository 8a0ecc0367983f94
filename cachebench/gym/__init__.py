"""A Gymnasium environment in which the agent is the placer. Importing this package registers the environment."""

try:
    import gymnasium
except ModuleNotFoundError as error:
    raise ModuleNotFoundError("cachebench.gym needs the extra `gym`: pip install gymnasium", name=error.name) from None

from cachebench.gym.agent import AgentPlacer
from cachebench.gym.env import CacheEnv
from cachebench.gym.view import Candidates, View

ENV_ID = "cachebench/Placer-v0"
gymnasium.register(ENV_ID, entry_point=f"{__name__}:CacheEnv")

__all__ = ["ENV_ID", "AgentPlacer", "CacheEnv", "Candidates", "View"]
