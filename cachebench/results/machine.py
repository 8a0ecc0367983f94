"""Describes the machine of a run, because times taken on different machines cannot be compared."""

import os
import platform
from collections.abc import Mapping
from functools import cache
from typing import Any

import xxhash


def describe_machine() -> dict[str, Any]:
    return dict(_described())


@cache
def _described() -> dict[str, Any]:
    from llvmlite.binding import get_host_cpu_name

    return {
        # Results get published, so they hold a hash of the host's name and not the name.
        "host": xxhash.xxh3_64_hexdigest(platform.node().encode(errors="replace")),
        "system": f"{platform.system()} {platform.machine()}",
        "cpu": get_host_cpu_name(),
        "cores": os.cpu_count(),
    }


def same_machine(first: Mapping[str, Any], second: Mapping[str, Any]) -> bool:
    """False if either is unknown."""
    return bool(first) and first == second
