"""Private copies of files that are read in place.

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
    """A copy in memory is the faster, but the system can take back the pages of a copy on disk."""
    return path.stat().st_size <= memory_limits.memory_bytes() // 16


@contextmanager
def on_disk(path: Path) -> Iterator[IO[bytes]]:
    """A temporary file with no name, which lasts for as long as anything maps it or holds it open."""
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
    """The file's bytes as they are now."""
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
    """A file that has just been cut short leaves zeros here, and the run ends when its size is checked again."""
    with path.open("rb") as file:
        file.seek(offset)
        file.readinto(part.data)
