"""Notices that an input's files have changed, by their sizes and times of modification."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from cachebench.errors import InputError

Stamps = Mapping[Path, tuple[int, int] | None]
"""The (size, modification time) of each file by its absolute path, or None for a file that cannot be found."""


def stamp(paths: Iterable[object]) -> Stamps:
    """Records the size and modification time of each file, and of each entry of a folder.

    Inputs in memory are skipped.
    """
    files: list[Path] = []
    for path in paths:
        if isinstance(path, Path):
            with suppress(OSError):  # The reader explains what is wrong with the path.
                files += path.iterdir() if path.is_dir() else [path]
    return {file.absolute(): _stamp_of(file) for file in files}


def refuse_changes(stamps: Stamps) -> None:
    """Raises `InputError` if a file has changed since `stamp`. A file that was only moved or deleted does not count."""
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
