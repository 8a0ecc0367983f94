"""Composes a run's settings: Hydra picks an option of each group, then structured configs check every value."""

import dataclasses
import math
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

import hydra
import numpy as np
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from cachebench.config.ranges import check_ranges
from cachebench.config.scenario import ScenarioSettings, check_scenario
from cachebench.config.schema import (
    GROUPS,
    SLOT_STAGES,
    STAGES,
    Config,
    PolicySettings,
    Stage,
    TraceSettings,
)
from cachebench.config.terms import RunSettings, check_units
from cachebench.errors import InputError, unknown
from cachebench.hookspecs import Component
from cachebench.registry import CONF, Registry, read_yaml

SHORT_NAMES = {
    "speed": "scenario.speed_kmh",
    **{key: f"scenario.{key}" for key in ("edges", "vehicles", "pedestrians")},
    **{key: f"workload.{key}" for key in ("items", "requests", "users", "zipf")},
    **{field.name: f"workload.{field.name}" for field in dataclasses.fields(TraceSettings)},
}
TRACE = Component("trace", "The file that --trace names", None, TraceSettings)
ROADLESS_USERS = 300
_PRODUCT = {"predictor": ("forecast",), "scorer": ("scores",)}


def compose(overrides: Mapping[str, Any], registry: Registry, *, traced: bool = False, tracked: bool = False) -> Config:
    """Checks everything that can be checked without the workload. The flags say that a trace or tracks are given."""
    overrides = {key: value.item() if isinstance(value, np.generic) else value for key, value in overrides.items()}
    for key, value in overrides.items():
        if isinstance(value, float) and not math.isfinite(value):
            raise InputError(f"{key} must be finite, not {value}.")
    choices = {
        group: "none" if overrides[group] is None else str(overrides[group]) for group in GROUPS if group in overrides
    }
    if traced:
        choices = {"workload": "trace"} | ({} if tracked else {"scenario": "single"}) | choices
    if traced != (choices.get("workload") == "trace"):
        raise InputError("give either --trace PATH or a generated workload=NAME.")
    nodes, taken = _choose(choices, registry)
    for group in _policy_keys(taken["policy"], registry) & choices.keys() & set(STAGES):
        # The policy's settings were meant for the stage that the user has replaced.
        nodes[group] = _choose({group: choices[group]}, registry)[0][group]
    choices = taken

    names = {group: nodes[group].pop("name", choices[group]) for group in ("workload", *STAGES)}
    components = {
        group: TRACE if traced and group == "workload" else registry.find(group, name)
        for group, name in names.items()
        if name is not None
    }
    schemas = {"": RunSettings, "policy": PolicySettings, "scenario": ScenarioSettings}
    schemas |= {group: component.settings for group, component in components.items()}
    nodes[""] = {key: value for key, value in nodes.items() if key not in GROUPS}
    for key, value in overrides.items():
        if key not in GROUPS:
            _set(nodes, schemas, choices, key, value)
    scenario = _structured(schemas.pop("scenario"), nodes["scenario"], "scenario")
    if nodes["workload"].get("users", 0) is None:
        nodes["workload"]["users"] = scenario.vehicles + scenario.pedestrians or ROADLESS_USERS
    settings = {group: _structured(schema, nodes[group], group) for group, schema in schemas.items()}
    settings["scenario"] = scenario

    stages = {group: Stage(group, components[group], settings[group]) for group in STAGES if group in components}
    _check_mix(stages)
    check_units(settings[""])
    check_scenario(settings["scenario"], choices["scenario"], settings[""].task_share)
    resolved = dataclasses.asdict(settings[""])
    for group in GROUPS:
        name = names.get(group, choices[group])
        resolved[group] = {"name": name} | dataclasses.asdict(settings[group]) if group in settings else None
    return Config(
        policy=choices["policy"],
        kind=_kind(settings["policy"].kind, stages),
        scenario_name=choices["scenario"],
        run=settings[""],
        scenario=settings["scenario"],
        workload=Stage("workload", components["workload"], settings["workload"]),
        traced=traced,
        stages=stages,
        resolved=resolved,
        overrides=overrides,
    )


@lru_cache(maxsize=256)
def _hydra_compose(words: tuple[str, ...], texts: object) -> tuple[DictConfig, dict[str, str]]:
    """Hydra takes longer than a small run, so its answer is kept while the files' `texts` stay the same."""
    # The caller may be a Hydra application itself.
    shared = GlobalHydra.instance()
    theirs, shared.hydra = shared.hydra, None
    try:
        with hydra.initialize_config_dir(str(CONF), version_base="1.3"):
            composed = hydra.compose("config", list(words), return_hydra_config=True)
    finally:
        GlobalHydra.instance().hydra = theirs
    ours = OmegaConf.masked_copy(composed, [str(key) for key in composed if key != "hydra"])
    return ours, {group: str(composed.hydra.runtime.choices[group]) for group in GROUPS}


def _choose(choices: dict[str, str], registry: Registry) -> tuple[dict[str, Any], dict[str, str]]:
    """The merged YAML as plain data, and the option taken in each group."""
    for group in GROUPS:
        options = {file.stem for _, file in registry.config_files(group)}
        if group in ("workload", *STAGES):
            for name in {component.name for _, component in registry.offers(group)} - options:
                ConfigStore.instance().store(name, {"name": name}, group)
                options.add(name)
        if group in choices and choices[group] not in options:
            raise unknown(group, choices[group], options)
    folders = [f"file://{folder}".replace("'", r"\'") for _, folder in registry.config_dirs()[1:]]
    texts = tuple((file, file.read_bytes()) for _, folder in registry.config_dirs() for file in folder.rglob("*.yaml"))
    words = [f"{group}='{name}'" for group, name in choices.items()]
    words.append("hydra.searchpath=[" + ",".join(f"'{folder}'" for folder in folders) + "]")
    try:
        ours, taken = _hydra_compose(tuple(words), texts)
        nodes: Any = OmegaConf.to_container(ours, resolve=True)
    except (HydraException, OmegaConfBaseException, YAMLError) as error:
        raise InputError(f"cannot compose the configs: {' '.join(str(error).splitlines()[:2])}") from None
    for group, name in taken.items():
        registry.config_file(group, name)  # Hydra would let one of two files with this name shadow the other.
    return {group: {} for group in GROUPS} | nodes, dict(taken)


def _policy_keys(name: str, registry: Registry) -> set[str]:
    """What a policy's file sets. The terms of the run, such as its capacity and allowance, are the same for all."""
    file = registry.config_file("policy", name)
    content = read_yaml(file) if file else {}
    chosen = [key for entry in content.pop("defaults", ()) if isinstance(entry, dict) for key in entry]
    if stray := {*content, *(key.rpartition("/")[2] for key in chosen)} - {"policy", *STAGES}:
        raise InputError(f"{file} sets {min(stray)}, but a policy may set only `policy` and its four stages.")
    return set(content)


def _keys(schema: Any, prefix: str = "") -> Iterator[str]:
    for field in dataclasses.fields(schema):
        if dataclasses.is_dataclass(field.type):
            yield from _keys(field.type, f"{prefix}{field.name}.")
        else:
            yield prefix + field.name


def _set(nodes: dict[str, Any], schemas: dict[str, Any], choices: dict[str, str], key: str, value: Any) -> None:
    head, dot, rest = key.partition(".")
    path = (SHORT_NAMES.get(head, head) + dot + rest).split(".")
    group = path.pop(0) if path[0] in GROUPS else ""
    if group not in schemas:
        raise InputError(f"{key} cannot be set, because policy '{choices['policy']}' has no {group}.")
    known = set(_keys(schemas[group]))
    if not any(name == path[0] or name.startswith(f"{path[0]}.") for name in known):
        if group:
            raise unknown(f"setting of {group} '{choices[group]}':", ".".join(path), {n.split(".")[0] for n in known})
        raise unknown("setting", key, [*known, *GROUPS, *SHORT_NAMES])
    node = nodes[group]
    for part in path[:-1]:
        node = node.setdefault(part, {})
        if not isinstance(node, dict):
            raise InputError(f"{key} cannot be set, because {part} is a single value.")
    if isinstance(node.get(path[-1]), dict):
        if not isinstance(value, dict):
            raise InputError(f"{key} holds several settings. Set one of them, as in {key}.NAME=VALUE.")
        value = node[path[-1]] | value
    node[path[-1]] = value


def _whole(value: Any) -> Any:
    """Lets `1e6` stand for an integer."""
    if isinstance(value, dict):
        return {key: _whole(part) for key, part in value.items()}
    return int(value) if isinstance(value, float) and value.is_integer() else value


_template = lru_cache(OmegaConf.structured)


def _structured(schema: Any, values: dict[str, Any], group: str) -> Any:
    prefix = f"{group}." if group else ""
    try:
        settings = OmegaConf.to_object(OmegaConf.merge(_template(schema), _whole(values)))
    except OmegaConfBaseException as error:
        raise InputError(f"bad setting {prefix}{error.full_key or ''}: {str(error).splitlines()[0]}") from None
    check_ranges(settings, prefix)
    return settings


def _check_mix(stages: dict[str, Stage]) -> None:
    if "updater" not in stages:
        raise InputError("a policy needs an updater, such as updater=lru.")
    provided: set[str] = set()
    for group, stage in stages.items():
        for need in stage.component.needs:
            if need not in provided:
                maker = next((f"a {maker}" for maker, made in _PRODUCT.items() if need in made), "an earlier stage")
                raise InputError(f"{stage} needs {need}, and this policy has none. Choose {maker} that provides it.")
        provided |= {*_PRODUCT.get(group, ()), *stage.component.provides}


def _kind(declared: str, stages: dict[str, Stage]) -> str:
    """A swapped stage can make a policy more than it declares itself to be."""
    if any(stage.component.oracle for stage in stages.values()):
        return "oracle"
    return "predictive" if declared == "classic" and stages.keys() & SLOT_STAGES else declared
