"""Range checks for settings dataclasses. OmegaConf checks only types."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any

from cachebench.errors import InputError


def _checked_field(rule: str, holds: Callable[[Any], bool], default: Any) -> Any:
    return dataclasses.field(default=default, metadata={"rule": rule, "holds": holds})


def between(low: float, high: float = math.inf, *, default: Any = dataclasses.MISSING) -> Any:
    """A dataclass field for a finite number from `low` to `high`, both included."""
    rule = f"at least {low:,}" if high == math.inf else f"from {low:,} to {high:,}"
    return _checked_field(rule, lambda value: low <= value <= high and value != math.inf, default)


def positive(high: float = 1e15, *, default: Any = dataclasses.MISSING) -> Any:
    """A dataclass field for a number above zero."""
    return _checked_field(f"above 0 and at most {high:g}", lambda value: 0 < value <= high, default)


def among(*choices: str, default: Any = dataclasses.MISSING) -> Any:
    """A dataclass field for one of a few names."""
    return _checked_field(f"one of {', '.join(choices)}", choices.__contains__, default)


def check_ranges(settings: Any, prefix: str = "") -> None:
    """Raises `InputError` for the first value out of range, in nested dataclasses too. None is never checked."""
    for field in dataclasses.fields(settings):
        value = getattr(settings, field.name)
        if dataclasses.is_dataclass(value):
            check_ranges(value, f"{prefix}{field.name}.")
        elif value is not None and "rule" in field.metadata and not field.metadata["holds"](value):
            raise InputError(f"{prefix}{field.name} must be {field.metadata['rule']}, not {value!r}.")
