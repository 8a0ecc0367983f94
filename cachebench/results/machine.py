"""Describes the machine of a run, because times taken on different machines cannot be compared."""

import os
import platform
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import xxhash


def describe_machine() -> dict[str, Any]:
    return dict(_described())


@cache
def _described() -> dict[str, Any]:
    from cachebench.jit import host_cpu_name

    # Hosted CI runners are clones that share one name, so the name alone would take them all for one machine.
    boot = Path("/proc/sys/kernel/random/boot_id")
    identity = os.fsencode(platform.node()) + (boot.read_bytes() if os.access(boot, os.R_OK) else b"")
    return {
        # Results get published, so they hold a hash and not the name.
        "host": xxhash.xxh3_64_hexdigest(identity),
        "system": f"{platform.system()} {platform.machine()}",
        "cpu": host_cpu_name(),
        "cores": os.cpu_count(),
    }


def same_machine(first: Mapping[str, Any], second: Mapping[str, Any]) -> bool:
    """Returns whether two descriptions are of the same machine, or False if either machine is unknown."""
    return bool(first) and first == second
