"""Fingerprints, by which the checks tell whether two things are the same, bit for bit."""

import dataclasses
import pickle
import random
import sys
import types
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import xxhash

_STATE = (dict, list, set, deque, bytearray, int, float, np.ndarray, np.random.Generator, random.Random)


def fingerprint(value: Any) -> int:
    """Of data: arrays, numbers, text, and dataclasses and containers of them. Other objects count for nothing."""
    return xxhash.xxh3_64_intdigest(repr(list(parts(value, ""))).encode())


def parts(value: Any, path: str) -> Iterator[tuple[str, int]]:
    """A fingerprint for each array or number, under a name such as `seen.items.size_bytes`."""
    if dataclasses.is_dataclass(value):
        for field in dataclasses.fields(value):
            yield from parts(getattr(value, field.name), f"{path}.{field.name}")
    elif isinstance(value, Mapping | list):
        for key, part in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from parts(part, f"{path}[{key!r}]")
    elif isinstance(value, np.ndarray):
        yield path, xxhash.xxh3_64_intdigest(repr(value.shape).encode() + value.tobytes())
    elif value is None or isinstance(value, int | float | str | tuple | np.generic):
        yield path, xxhash.xxh3_64_intdigest(repr(value).encode())


def shared_state(kinds: Iterable[type]) -> dict[str, int]:
    """What outlives a run: the data in these classes, in their methods' default arguments and in their modules."""
    owners = {base for kind in kinds for base in kind.__mro__ if base.__module__.partition(".")[0] != "cachebench"}
    found: dict[str, Any] = {}
    for owner in owners - {object}:
        spaces: list[Any] = [owner, sys.modules.get(owner.__module__, owner)]
        for space in spaces:
            for name, value in list(vars(space).items()):
                if isinstance(value, types.FunctionType) and value.__defaults__:
                    found[f"a default argument of {value.__qualname__}"] = list(value.__defaults__)
                elif not name.startswith("__"):
                    found[f"{space.__name__}.{name}"] = value
    prints = {}
    for name, value in found.items():
        if isinstance(value, _STATE):
            with suppress(Exception):  # What cannot be pickled is merely not named in the message.
                prints[name] = xxhash.xxh3_64_intdigest(pickle.dumps(value))
    return prints
