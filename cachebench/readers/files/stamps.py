"""Notices that an input's files have changed, by their sizes and times of modification."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from cachebench.errors import InputError

Stamps = Mapping[Path, tuple[int, int] | None]
"""By absolute path. A file that cannot be found has None."""


def stamp(paths: Iterable[object]) -> Stamps:
    """Stamps each file, and each entry of a folder. An input that is in memory is passed over."""
    files: list[Path] = []
    for path in paths:
        if isinstance(path, Path):
            with suppress(OSError):  # The reader explains what is wrong with the path.
                files += path.iterdir() if path.is_dir() else [path]
    return {file.absolute(): _stamp_of(file) for file in files}


def refuse_changes(stamps: Stamps) -> None:
    """A file that has only been moved or deleted is no change: its path shows nothing that the run did not read."""
    for file, before in stamps.items():
        if _stamp_of(file) not in (before, None):
            raise InputError(
                f"{file} was changed during the run, so there is no result. "
                "Run again when nothing is writing to it, or use a copy."
            )


def _stamp_of(file: Path) -> tuple[int, int] | None:
    try:
        status = file.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns
