"""Turns a group's plain values into its dataclass, with every type and range checked."""

import dataclasses
import re
from copy import deepcopy
from functools import lru_cache
from typing import Any

from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from cachebench.config.ranges import check_ranges
from cachebench.errors import InputError


def _for_omegaconf(value: Any, listed: bool = False) -> Any:
    """Prepares a value for OmegaConf: escapes `${...}` in text, and turns a whole float such as `1e6` into an integer.

    A float in a list stays a float, because OmegaConf accepts no integer for a float in a nested list.
    """
    if isinstance(value, dict):
        return {key: _for_omegaconf(part, listed) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return [_for_omegaconf(part, listed=True) for part in value]
    if isinstance(value, str):
        return re.sub(r"(\\*)\$\{", r"\1\1\\${", value)
    return int(value) if isinstance(value, float) and value.is_integer() and not listed else value


_template = lru_cache(OmegaConf.structured)


@dataclasses.dataclass(frozen=True)
class _HashableValues:
    """Wraps a dict so that it can be a key for `lru_cache`. Only `text`, its repr, is compared."""

    text: str
    values: dict[str, Any] = dataclasses.field(compare=False)


@lru_cache(maxsize=1024)
def _typed(schema: Any, given: _HashableValues) -> Any:
    return OmegaConf.to_object(OmegaConf.merge(_template(schema), _for_omegaconf(given.values)))


def structured(schema: Any, values: dict[str, Any], group: str) -> Any:
    prefix = f"{group}." if group else ""
    try:
        settings = deepcopy(_typed(schema, _HashableValues(repr(values), values)))
    except OmegaConfBaseException as error:
        raise InputError(f"bad setting {prefix}{error.full_key or ''}: {str(error).splitlines()[0]}") from None
    except Exception as error:  # From the plugin's own `__post_init__`.
        raise InputError(f"bad settings for the {group}: {str(error) or type(error).__name__}") from error
    check_ranges(settings, prefix)
    return settings
