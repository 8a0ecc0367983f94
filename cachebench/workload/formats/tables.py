"""Opens any table, in a file or in memory, and finds its columns. `numbers`, `times` and `ids` then read them."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

from cachebench.errors import InputError
from cachebench.workload.formats import detection, frames
from cachebench.workload.formats.column import Column
from cachebench.workload.formats.delimited import Delimited
from cachebench.workload.formats.roles import Vocabulary


class Table(Protocol):
    @property
    def source(self) -> str: ...

    @property
    def names(self) -> Sequence[str]: ...

    @property
    def skipped(self) -> Mapping[str, int]:
        """How many lines of each kind were no rows. It is complete after `columns`."""

    def columns(self, positions: Collection[int], numeric: Collection[int] = ()) -> dict[int, Column]:
        """The spelling of the `numeric` ones is not needed, which saves time."""


def open_table(table: Any, vocabulary: Vocabulary, label: str = "the table") -> Table:
    """`table` is the path of delimited text, JSON Lines or Parquet, or is in memory and called `label` in messages."""
    if not isinstance(table, Path):
        return frames.in_memory(table, label)
    reader = {"parquet": frames.parquet, "json_lines": frames.json_lines}.get(detection.format_of_file(table))
    return reader(table) if reader else Delimited.with_header(table, vocabulary)


def read_columns(table: Any, vocabulary: Vocabulary, label: str = "the table") -> tuple[dict[str, Column], list[str]]:
    """The column of each role that a table has, with at least one row, and notes on where they were found."""
    opened = open_table(table, vocabulary, label)
    positions = vocabulary.assign(opened.source, opened.names)
    columns = opened.columns(positions.values())
    refuse_empty(columns[positions[vocabulary.key]])
    notes = describe(opened.names, positions) + describe_skipped(opened.skipped)
    return {role: columns[at] for role, at in positions.items()}, notes


def refuse_empty(column: Column) -> None:
    if column.cells.is_empty():
        raise InputError(f"{column.source} has a header but no rows. Export it again.")


def listed(names: Sequence[str], most: int = 10) -> str:
    return ", ".join(map(repr, names[:most])) + f" and {len(names) - most:,} more" * (len(names) > most)


def describe(names: Sequence[str], positions: Mapping[str, int], also_used: Collection[int] = ()) -> list[str]:
    used = {*positions.values(), *also_used}
    unused = [name for at, name in enumerate(names) if name and at not in used]
    return [
        f"Columns: {', '.join(f'{role} is {names[at]!r}' for role, at in positions.items())}.",
        *[f"Columns not used: {listed(unused)}."] * bool(unused),
    ]


def describe_skipped(skipped: Mapping[str, int]) -> list[str]:
    return [f"Skipped {what}: {count:,}." for what, count in skipped.items() if count]
