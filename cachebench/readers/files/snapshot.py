"""Makes private copies of input files that would otherwise be memory-mapped.

A memory map of the user's own file would change under a run when the file is overwritten, and would kill the process
with SIGBUS when the file is truncated.
"""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

import numpy as np

from cachebench.arrays import Array, read_only
from cachebench.background import meanwhile
from cachebench.errors import InputError
from cachebench.workload import memory_limits

_CHUNK = 1 << 20


def fits_in_memory(path: Path) -> bool:
    """Whether a file is small enough to copy into memory. That is faster, but the OS can page out a copy on disk."""
    return path.stat().st_size <= memory_limits.memory_bytes() // 16


@contextmanager
def on_disk(path: Path) -> Iterator[IO[bytes]]:
    """Copies a file to an unnamed temporary file, which lasts for as long as anything maps it or holds it open."""
    with ExitStack() as stack:
        original = stack.enter_context(path.open("rb"))
        try:
            copy = stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(original, copy, _CHUNK)
            copy.seek(0)
        except OSError as error:
            raise InputError(
                f"cannot make a working copy of {path} in {tempfile.gettempdir()}: {error.strerror}. "
                "Set TMPDIR to a folder with room for it."
            ) from None
        yield copy


def as_array(path: Path) -> Array:
    """Returns a private, read-only copy of the file's bytes."""
    if not fits_in_memory(path):
        with on_disk(path) as copy:
            return np.asarray(np.memmap(copy, mode="r"))
    content = np.zeros(path.stat().st_size, np.uint8)
    middle = len(content) // 2
    second_half = meanwhile(middle, _read_into, content[middle:], path, middle)
    _read_into(content[:middle], path, 0)
    second_half.result()
    return read_only(content)


def _read_into(part: Array, path: Path, offset: int) -> None:
    """Fills `part` from the file, starting at `offset`.

    If the file has just been truncated, zeros remain. The later check of the file's size then ends the run.
    """
    with path.open("rb") as file:
        file.seek(offset)
        file.readinto(part.data)
