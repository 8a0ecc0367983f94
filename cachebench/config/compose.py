"""Composes a run's settings: Hydra picks an option of each group, then structured configs check every value."""

import dataclasses
import math
import re
from collections.abc import Iterator, Mapping
from copy import deepcopy
from functools import lru_cache
from typing import Any

import numpy as np
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from cachebench.config.groups import choose
from cachebench.config.policies import PolicyFile, direct_components, groups_set_by, name_of, plain, portable
from cachebench.config.ranges import check_ranges
from cachebench.config.scenario import ScenarioSettings, check_inputs, check_scenario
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
from cachebench.registry import Registry

SHORT_NAMES = {
    "speed": "scenario.speed_kmh",
    **{key: f"scenario.{key}" for key in ("edges", "vehicles", "pedestrians")},
    **{key: f"workload.{key}" for key in ("items", "requests", "users", "zipf")},
    **{field.name: f"workload.{field.name}" for field in dataclasses.fields(TraceSettings)},
}
TRACE = Component("trace", "The file that --trace names", None, TraceSettings)
ROADLESS_USERS = 300
# Names from other tools, whose nearest spelling here is another thing.
_MEANT = {"cache_size": ["capacity"], "size": ["capacity", "object_size"], "seeds": ["'seed=range(N)' in a comparison"]}
_PRODUCT = {"predictor": ("forecast",), "scorer": ("scores",)}


def compose(overrides: Mapping[str, Any], registry: Registry, *, traced: bool = False, tracked: bool = False) -> Config:
    """Checks everything that can be checked without the workload. The flags say that a trace or tracks are given.

    A stage may be a class or a `Component` in place of a name. The policy may be one too, or a YAML file.
    """
    overrides = {key: value.item() if isinstance(value, np.generic) else value for key, value in overrides.items()}
    for key, value in overrides.items():
        if isinstance(value, float) and not math.isfinite(value):
            raise InputError(f"{key} must be finite, not {value}.")
    if "policy" in overrides:
        overrides["policy"] = portable(overrides["policy"])
    direct, policy = direct_components(overrides, registry), overrides.get("policy")
    choices = {group: name_of(overrides[group], registry) for group in GROUPS if group in overrides}
    choices |= {group: component.name for group, component in direct.items()}
    if traced:
        choices = {"workload": "trace"} | ({} if tracked else {"scenario": "single"}) | choices
    if traced != (choices.get("workload") == "trace"):
        raise InputError("give either --trace PATH or a generated workload=NAME.")
    nodes, choices = _compose_yaml(choices, policy, direct, registry)

    names = {group: nodes[group].pop("name", choices[group]) for group in ("workload", *STAGES)}
    components = {
        group: TRACE if traced and group == "workload" else direct.get(group) or registry.find(group, name)
        for group, name in names.items()
        if name is not None
    }
    schemas = {"": RunSettings, "policy": PolicySettings, "scenario": ScenarioSettings}
    schemas |= {group: component.settings for group, component in components.items()}
    nodes[""] = {key: value for key, value in nodes.items() if key not in GROUPS}
    for key, value in overrides.items():
        if key not in GROUPS:
            _set(nodes, schemas, choices, key, plain(value))
    scenario = _structured(schemas.pop("scenario"), nodes["scenario"], "scenario")
    if nodes["workload"].get("users", 0) is None:
        nodes["workload"]["users"] = scenario.vehicles + scenario.pedestrians or ROADLESS_USERS
    settings = {group: _structured(schema, nodes[group], group) for group, schema in schemas.items()}
    settings["scenario"] = scenario

    stages = {group: Stage(group, components[group], settings[group]) for group in STAGES if group in components}
    _check_mix(stages)
    check_units(settings[""])
    check_scenario(settings["scenario"], choices["scenario"], settings[""].task_share)
    check_inputs(settings["scenario"], choices["scenario"], overrides, traced=traced, tracked=tracked)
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
        overrides={key: plain(value) for key, value in overrides.items()},
    )


def _compose_yaml(
    choices: dict[str, str], policy: Any, direct: dict[str, Component], registry: Registry
) -> tuple[dict[str, Any], dict[str, str]]:
    """The values of every group, and the name of the option that each took. `policy` is as the user gave it."""
    installed = {group: name for group, name in choices.items() if group not in direct}
    if policy is not None and not isinstance(policy, str):
        del installed["policy"]
    for group, name in installed.items():
        if name not in registry.names(group):
            raise unknown(group, name, registry.names(group))
    file = policy if isinstance(policy, PolicyFile) else None
    if "policy" in installed:
        file = portable(registry.config_file("policy", installed["policy"]))
    tuned = groups_set_by(file, registry) if file else set()
    nodes, taken = choose(installed, file, registry)
    for group in tuned & installed.keys() & set(STAGES):
        # The policy's settings were meant for the stage that the user has replaced.
        nodes[group] = choose({group: installed[group]}, None, registry)[0][group]
    nodes |= {group: {} for group in direct}
    if file is None and (stages := [direct[group] for group in STAGES if group in direct]):
        taken["policy"] = "+".join(stage.name for stage in stages)
        nodes["policy"] = {"description": "; ".join(stage.description for stage in stages if stage.description)}
    return nodes, taken | choices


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
        nested = [f"{group}.{name}" for group, schema in schemas.items() if group for name in _keys(schema)]
        meant = [name for name in nested if key in (name.rpartition(".")[2], name.replace(".", "_"))]
        if meant := meant or _MEANT.get(key, []):
            raise InputError(f"unknown setting '{key}'. Did you mean {' or '.join(meant)}?")
        raise unknown("setting", key, [*known, *GROUPS, *SHORT_NAMES])
    if isinstance(value, list | tuple | range) and not group:
        raise InputError(
            f"{key} takes one value, not a list. To sweep it, use compare with {key}=A,B or a Python list."
        )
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


def _literal(value: Any) -> Any:
    """Lets `1e6` stand for an integer, and keeps OmegaConf from reading `${...}` in text."""
    if isinstance(value, dict):
        return {key: _literal(part) for key, part in value.items()}
    if isinstance(value, str):
        return re.sub(r"(\\*)\$\{", r"\1\1\\${", value)
    return int(value) if isinstance(value, float) and value.is_integer() else value


_template = lru_cache(OmegaConf.structured)


@dataclasses.dataclass(frozen=True)
class _Values:
    """Lets a dict be the key of a cache."""

    text: str
    values: dict[str, Any] = dataclasses.field(compare=False)


@lru_cache(maxsize=1024)
def _typed(schema: Any, given: _Values) -> Any:
    return OmegaConf.to_object(OmegaConf.merge(_template(schema), _literal(given.values)))


def _structured(schema: Any, values: dict[str, Any], group: str) -> Any:
    prefix = f"{group}." if group else ""
    try:
        settings = deepcopy(_typed(schema, _Values(repr(values), values)))
    except OmegaConfBaseException as error:
        raise InputError(f"bad setting {prefix}{error.full_key or ''}: {str(error).splitlines()[0]}") from None
    except Exception as error:  # From the plugin's own `__post_init__`.
        raise InputError(f"bad settings for the {group}: {str(error) or type(error).__name__}") from error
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
    for stage in stages.values():
        if check := getattr(stage.settings, "check_mix", None):
            check({group: one.component for group, one in stages.items()})


def _kind(declared: str, stages: dict[str, Stage]) -> str:
    """A swapped stage can make a policy more than it declares itself to be."""
    if any(stage.component.oracle for stage in stages.values()):
        return "oracle"
    return "predictive" if declared == "classic" and stages.keys() & SLOT_STAGES else declared
