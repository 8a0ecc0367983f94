"""Hashes of values and of global state, by which the checks tell whether two runs agree bit for bit."""

import pickle
import random
import sys
import types
from collections import deque
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import xxhash

_PLAIN = (int, float, str, tuple, np.generic)
_STATE = (dict, list, set, deque, bytearray, int, float, np.ndarray, np.random.Generator, random.Random)


def fingerprint(value: Any) -> int:
    return xxhash.xxh3_64_intdigest(b"|".join(flatten({"": value}).values()))


def flatten(named: Mapping[str, Any]) -> dict[str, bytes]:
    """The bytes of each array, number and string, under a path such as `seen.items.size_bytes`.

    Dataclasses, dicts and lists are searched. Other objects, such as a random generator, are ignored.
    """
    found, waiting = {}, list(named.items())
    for path, value in waiting:
        if isinstance(value, np.ndarray):
            found[path] = value.tobytes()
        elif fields := getattr(value, "__dataclass_fields__", None):
            waiting += [(f"{path}.{name}", getattr(value, name)) for name in fields]
        elif isinstance(value, dict | list):
            pairs = value.items() if isinstance(value, dict) else enumerate(value)
            waiting += [(f"{path}[{key!r}]", part) for key, part in pairs]
        elif value is None or isinstance(value, _PLAIN):
            found[path] = repr(value).encode()
    return found


def shared_state(classes: Iterable[type]) -> dict[str, int]:
    """Hashes the state that outlives a run: data in these classes, their default arguments and their modules."""
    owners = {base for cls in classes for base in cls.__mro__ if base.__module__.partition(".")[0] != "cachebench"}
    found: dict[str, Any] = {}
    for owner in owners - {object}:
        namespaces: list[Any] = [owner, sys.modules.get(owner.__module__, owner)]
        for namespace in namespaces:
            for name, value in list(vars(namespace).items()):
                if isinstance(value, types.FunctionType) and value.__defaults__:
                    found[f"a default argument of {value.__qualname__}"] = list(value.__defaults__)
                elif not name.startswith("__"):
                    found[f"{namespace.__name__}.{name}"] = value
    hashes = {}
    for name, value in found.items():
        if isinstance(value, _STATE):
            with suppress(Exception):  # What cannot be pickled is merely not named in the message.
                hashes[name] = xxhash.xxh3_64_intdigest(pickle.dumps(value))
    return hashes
