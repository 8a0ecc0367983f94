"""Opens any table, in a file or in memory, and finds its columns. `numbers`, `times` and `ids` then read them."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

from cachebench.errors import InputError
from cachebench.readers import detection
from cachebench.readers.tables import frames
from cachebench.readers.tables.column import Column
from cachebench.readers.tables.delimited import Delimited
from cachebench.readers.traces.roles import Vocabulary, plain

_FEW_ROWS = 20


class Table(Protocol):
    """The interface of every table reader: a source's name, its column names, and its columns on demand."""

    @property
    def source(self) -> str: ...

    @property
    def names(self) -> Sequence[str]: ...

    @property
    def skipped(self) -> Mapping[str, int]:
        """The number of skipped lines of each kind. The counts are complete only after `columns` is called."""

    def columns(self, positions: Collection[int], numeric: Collection[int] = ()) -> dict[int, Column]:
        """Reads the columns at these positions. The `numeric` ones may lose their original text, which saves time."""


def open_table(
    table: Any, vocabulary: Vocabulary, label: str = "the table", header: Sequence[str] | None = None
) -> Table:
    """Opens delimited text, JSON Lines or Parquet by its path, or a table in memory, which messages call `label`."""
    if header is not None:
        if not isinstance(table, Path):
            raise InputError(f"{label} is in memory, where `header` does not apply. Leave it out.")
        return Delimited.without_header(table, header)
    if not isinstance(table, Path):
        return frames.in_memory(table, label)
    reader = {"parquet": frames.parquet, "json_lines": frames.json_lines}.get(detection.format_of_file(table))
    return reader(table) if reader else Delimited.with_header(table, vocabulary)


def refuse_empty(column: Column) -> None:
    if column.cells.is_empty():
        raise InputError(f"{column.source} has a header but no rows. Export it again.")


def refuse_row_numbers(column: Column, setting: str) -> None:
    """Refuses a column called `id` in which no value repeats, since it is probably a database's row number."""
    cells = column.cells
    if (
        plain(column.name) == "id"
        and len(cells) >= _FEW_ROWS
        and cells.head(1000).is_unique().all()
        and cells.is_unique().all()
    ):
        raise InputError(
            f"{column.source}: no value in column {column.name!r} repeats, so it may only number the rows. "
            f"Name the column of ids, be it this one or another: {setting}=NAME."
        )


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
