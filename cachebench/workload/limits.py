"""How much input this machine can take. Past that, a run is refused before it fills the memory."""

from contextlib import suppress
from pathlib import Path

import psutil

from cachebench.config.units import show_bytes
from cachebench.errors import InputError

MAX_REQUESTS = 2**31 - 1
_BYTES_A_REQUEST = 48
_FIX = "Use a part of it, or a larger machine."


def memory_bytes() -> int:
    """Of the machine, or of the container."""
    memory = psutil.virtual_memory().total
    with suppress(OSError, ValueError):
        memory = min(memory, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return memory


def check_length(source: object, length: float, verb: str = "holds") -> None:
    """Content may fill a quarter of the memory. Parsing and the run need the rest."""
    if length > (limit := memory_bytes() // 4):
        raise InputError(
            f"{source} {verb} {show_bytes(length)}, and the limit is {show_bytes(limit)}, a quarter of this "
            f"machine's memory. {_FIX}"
        )


def most_requests() -> int:
    return min(MAX_REQUESTS, memory_bytes() // _BYTES_A_REQUEST)


def check_requests(source: object, count: int, what: str = "requests") -> None:
    if count > (limit := most_requests()):
        raise InputError(f"{source} holds {count:,} {what}, and the limit on this machine is {limit:,}. {_FIX}")
