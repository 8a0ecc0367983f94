"""Which of a policy's stages have weights, and whether a file's are theirs."""

import json
from collections.abc import Iterator
from typing import Any

from cachebench.config.registry import load
from cachebench.config.schema import SLOT_STAGES, Config, Stage
from cachebench.errors import InputError
from cachebench.experiments.training.files import SavedWeights
from cachebench.experiments.training.provenance import Material


def _attribute(stage: Stage, name: str, default: Any) -> Any:
    try:
        return getattr(load(stage.component), name, default)
    except Exception:
        return default  # Building the stage will report it, as the policy's failure.


def learners(config: Config) -> dict[str, Stage]:
    return {group: stage for group, stage in config.stages.items() if callable(_attribute(stage, "weights", None))}


def declared_by_stages(config: Config) -> list[Material]:
    """A stage that was trained elsewhere, as in the Gymnasium environment, says on what."""
    planners = [stage for group, stage in config.stages.items() if group in SLOT_STAGES]
    return [material for stage in planners for material in _attribute(stage, "trained_on", ())]


def check_fit(weights: SavedWeights, config: Config) -> None:
    """Shapes are checked by each stage, since they may follow the workload."""
    path, stages = config.run.weights, learners(config)
    theirs = " and ".join(f"{group} '{stage['name']}'" for group, stage in weights.stages.items())
    if not stages:
        raise InputError(f"policy '{config.policy}' has no weights. Those in {path} are for {theirs}.")
    for group, stage in stages.items():
        if weights.stages.get(group, {}).get("name") != stage.component.name:
            raise InputError(f"{path} has no weights for {stage}, only for {theirs}.")
        tunable = tuple(f"{name}." for name in _attribute(stage, "tunable", ()))
        then = dict(_flat(weights.stages[group]))
        now = dict(_flat(json.loads(json.dumps(config.resolved[group], default=str))))
        # A setting that the stage has gained or lost since the file was written cannot be compared.
        for key in sorted(then.keys() & now.keys()):
            if then[key] != now[key] and not f"{key}.".startswith(tunable):
                raise InputError(
                    f"{path} was trained with {group}.{key}={json.dumps(then[key])}, and this run has "
                    f"{json.dumps(now[key])}. Use the same setting, or train again."
                )


def _flat(settings: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in settings.items():
        yield from _flat(value, f"{prefix}{name}.") if isinstance(value, dict) else [(prefix + name, value)]
