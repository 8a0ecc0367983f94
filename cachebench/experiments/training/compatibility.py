"""Finds a policy's trainable stages, and checks that a weights file was made for them."""

import json
from collections.abc import Iterator
from typing import Any

from cachebench.config.registry import load
from cachebench.config.schema import SLOT_STAGES, Config, Stage
from cachebench.errors import InputError
from cachebench.experiments.training.files import SavedWeights
from cachebench.experiments.training.provenance import TrainingData


def _attribute(stage: Stage, name: str, default: Any) -> Any:
    try:
        return getattr(load(stage.component), name, default)
    except Exception:
        return default  # Building the stage will report it, as the policy's failure.


def trainable_stages(config: Config) -> dict[str, Stage]:
    return {group: stage for group, stage in config.stages.items() if callable(_attribute(stage, "weights", None))}


def declared_by_stages(config: Config) -> list[TrainingData]:
    """The data that stages say they were trained on outside cachebench's runs, as in the Gymnasium environment."""
    slot_stages = [stage for group, stage in config.stages.items() if group in SLOT_STAGES]
    return [data for stage in slot_stages for data in _attribute(stage, "trained_on", ())]


def check_compatible(weights: SavedWeights, config: Config) -> None:
    """Checks the stages' names and settings. Each stage checks its own shapes, which may depend on the workload."""
    path, stages = config.run.weights, trainable_stages(config)
    saved_stages = " and ".join(f"{group} '{stage['name']}'" for group, stage in weights.stages.items())
    if not stages:
        raise InputError(f"policy '{config.policy}' has no weights. Those in {path} are for {saved_stages}.")
    for group, stage in stages.items():
        if weights.stages.get(group, {}).get("name") != stage.component.name:
            raise InputError(f"{path} has no weights for {stage}, only for {saved_stages}.")
        tunable = tuple(f"{name}." for name in _attribute(stage, "tunable", ()))
        saved = dict(_flat(weights.stages[group]))
        current = dict(_flat(json.loads(json.dumps(config.resolved[group], default=str))))
        # A setting that the stage has gained or lost since the file was written cannot be compared.
        for key in sorted(saved.keys() & current.keys()):
            if saved[key] != current[key] and not f"{key}.".startswith(tunable):
                raise InputError(
                    f"{path} was trained with {group}.{key}={json.dumps(saved[key])}, and this run has "
                    f"{json.dumps(current[key])}. Use the same setting, or train again."
                )


def _flat(settings: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in settings.items():
        yield from _flat(value, f"{prefix}{name}.") if isinstance(value, dict) else [(prefix + name, value)]
