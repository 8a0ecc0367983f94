"""Opens any table, in a file or in memory, and finds its columns. `numbers`, `times` and `ids` then read them."""

import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

from cachebench.errors import InputError
from cachebench.workload.formats import compression, delimited, frames
from cachebench.workload.formats.column import Column
from cachebench.workload.formats.header import find_header
from cachebench.workload.formats.roles import Vocabulary


class Table(Protocol):
    @property
    def source(self) -> str: ...

    @property
    def names(self) -> Sequence[str]: ...

    @property
    def notes(self) -> list[str]:
        """What was skipped. `columns` adds to them."""

    def columns(self, positions: Collection[int]) -> dict[int, Column]: ...


class _Delimited:
    def __init__(self, path: Path, vocabulary: Vocabulary) -> None:
        self.source = str(path)
        self.data = delimited.clean(self.source, compression.read_bytes(path))
        self.header = find_header(self.source, self.data, vocabulary)
        self.names = self.header.cells
        number = self.header.number
        self.notes = [f"The header is line {number}, and what is above it was skipped."] * (number > 1)

    def columns(self, positions: Collection[int]) -> dict[int, Column]:
        header = self.header
        data = self.data[header.offset :]
        return delimited.split(self.source, data, header.separator, header.cells, positions, header.number)


def open_table(table: Any, vocabulary: Vocabulary, label: str = "the table") -> Table:
    """`table` is the path of delimited text, JSON Lines or Parquet, or is in memory and called `label` in messages."""
    if not isinstance(table, Path):
        return frames.in_memory(table, label)
    head = compression.head(table)
    if head.startswith(b"PAR1"):
        return frames.parquet(table)
    if re.match(rb'(\xef\xbb\xbf)?\s*\{\s*"', head):
        return frames.json_lines(table)
    return _Delimited(table, vocabulary)


def read_columns(table: Any, vocabulary: Vocabulary, label: str = "the table") -> tuple[dict[str, Column], list[str]]:
    """The column of each role that a table has, with at least one row, and notes on where they were found."""
    opened = open_table(table, vocabulary, label)
    positions = vocabulary.assign(opened.source, opened.names)
    columns = opened.columns(positions.values())
    if columns[positions[vocabulary.key]].cells.is_empty():
        raise InputError(f"{opened.source} has a header but no rows. Export it again.")
    return {role: columns[at] for role, at in positions.items()}, describe(opened.names, positions) + opened.notes


def describe(names: Sequence[str], positions: Mapping[str, int], also_used: Collection[int] = ()) -> list[str]:
    notes = [f"Columns: {', '.join(f'{role} is {names[at]!r}' for role, at in positions.items())}."]
    if unused := [name for at, name in enumerate(names) if name and at not in {*positions.values(), *also_used}]:
        more = f" and {len(unused) - 10} more" if len(unused) > 10 else ""
        notes.append(f"Columns not used: {', '.join(map(repr, unused[:10]))}{more}.")
    return notes
