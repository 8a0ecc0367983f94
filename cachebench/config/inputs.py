"""The data that a user brings. Paths are flags and not overrides, because Hydra's grammar cannot hold every path."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cachebench.errors import InputError


@dataclass(frozen=True)
class Inputs:
    """Each is a path, a table in memory, or None."""

    trace: Any = None
    mobility: Any = None
    features: Any = None

    def __post_init__(self) -> None:
        for name, value in list(vars(self).items()):
            if isinstance(value, str | os.PathLike):
                object.__setattr__(self, name, Path(os.path.expanduser(value)))  # noqa: PTH111 (Path raises for ~name)
            elif _lists_files(value):
                raise InputError(
                    f"{name} is a list of files, and takes one path. For several files, give their folder."
                )
        if self.features is not None and self.trace is None:
            raise InputError("--features describes the items of a trace. Give one with --trace PATH.")

    @property
    def given(self) -> dict[str, bool]:
        """The keywords of `compose`."""
        return {"traced": self.trace is not None, "tracked": self.mobility is not None}


def _lists_files(value: Any) -> bool:
    """What `glob` returns would pass for a list of ids."""
    return (
        isinstance(value, list | tuple)
        and all(isinstance(one, str | os.PathLike) and os.path.isfile(one) for one in value)  # noqa: PTH113
        and 0 < len(value) == len(set(value))
    )


def as_text(name: str) -> str:
    """A name from the command line or the file system, with any bytes that the locale cannot decode read as UTF-8."""
    return name.encode(errors="surrogateescape").decode(errors="replace")
