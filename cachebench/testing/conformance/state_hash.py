"""Fingerprints, by which the checks tell whether two things are the same, bit for bit."""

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
    return xxhash.xxh3_64_intdigest(b"|".join(parts({"": value}).values()))


def parts(named: Mapping[str, Any]) -> dict[str, bytes]:
    """The bytes of each array, number and text, under a name such as `seen.items.size_bytes`.

    It looks inside dataclasses, dicts and lists. Other objects, such as a random stream, count for nothing.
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
