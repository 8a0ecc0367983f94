"""Limits on the size of an input, which follow from this machine's memory. A larger input is refused early."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

import psutil

from cachebench.config.units import show_bytes
from cachebench.errors import InputError

MAX_REQUESTS = 2**31 - 1
MAX_AMOUNT = 2**53
"""The upper bound on any number in a request. Below it, a float64 is exact for integers and a square fits a float32."""
_BYTES_PER_REQUEST = 48
_FIX = "Use a part of it, or a larger machine."
_OWN_CGROUPS, _CGROUP_ROOT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def memory_bytes() -> int:
    """Returns the usable memory: the machine's, or less if a container or a batch system sets a limit."""
    return min(int(psutil.virtual_memory().total), *_cgroup_limits(), _slurm_limit() or 2**63)


def _cgroup_limits() -> Iterator[int]:
    """Yields the memory limits of this process's cgroups and their ancestors. In a container, its own is the root."""
    with suppress(OSError):
        for line in _OWN_CGROUPS.read_text(errors="surrogateescape").splitlines():
            _, controllers, group = line.split(":", 2)
            # cgroup v2 has a single hierarchy, whose line names no controllers.
            if not controllers or "memory" in controllers.split(","):
                name, own = "memory.limit_in_bytes" if controllers else "memory.max", PurePosixPath(group.lstrip("/"))
                for folder in (own, *own.parents):
                    with suppress(OSError, ValueError):
                        yield int((_CGROUP_ROOT / controllers / folder / name).read_text())


def _slurm_limit() -> int:
    """Returns the SLURM job's memory on this node, or 0 for no limit. SLURM may enforce it without cgroups."""
    per_node, per_cpu, cpus = (
        int(text) if (text := os.environ.get(f"SLURM_{name}", "")).isdecimal() else 0
        for name in ("MEM_PER_NODE", "MEM_PER_CPU", "CPUS_ON_NODE")
    )
    return (per_node or per_cpu * cpus) * 2**20


def check_length(source: object, length: float, verb: str = "holds") -> None:
    """Refuses content that is larger than a quarter of the memory, because parsing and the run need the rest."""
    if length > (limit := memory_bytes() // 4):
        raise InputError(
            f"{source} {verb} {show_bytes(length)}, and the limit is {show_bytes(limit)}, a quarter of this "
            f"machine's memory. {_FIX}"
        )


def max_requests() -> int:
    return min(MAX_REQUESTS, memory_bytes() // _BYTES_PER_REQUEST)


def check_requests(source: object, count: int, what: str = "requests") -> None:
    if count > (limit := max_requests()):
        raise InputError(f"{source} holds {count:,} {what}, and the limit on this machine is {limit:,}. {_FIX}")
