"""Reads tables of requests: from one file, from a folder of them, or from memory."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from cachebench.config.schema import TraceSettings
from cachebench.errors import InputError
from cachebench.workload.formats import detection, filters, frames, roles, rotation, web
from cachebench.workload.formats.column import Column, joined
from cachebench.workload.formats.delimited import Delimited
from cachebench.workload.formats.fields import check_settings, to_trace
from cachebench.workload.formats.refusals import refuse_settings
from cachebench.workload.formats.tables import Table, describe, describe_skipped, refuse_empty
from cachebench.workload.limits import check_length
from cachebench.workload.trace import Trace

TABLE_SETTINGS = ("columns", "time_unit", "decimal", "rating_top", "keep", "drop", "key")


def read_delimited(path: Path, settings: TraceSettings) -> Trace:
    refuse_settings(path, settings, "table", but=(*TABLE_SETTINGS, "header"))
    vocabulary = roles.Vocabulary(settings.columns)

    def open_file(file: Path) -> Table:
        if settings.header is not None:
            return Delimited.without_header(file, settings.header)
        return Delimited.with_header(file, vocabulary)

    return read_files(path, settings, "table", "delimited text", open_file)


def read_json_lines(path: Path, settings: TraceSettings) -> Trace:
    refuse_settings(path, settings, "json_lines", but=TABLE_SETTINGS)
    return read_files(path, settings, "json_lines", "JSON Lines", frames.json_lines)


def read_parquet(path: Path, settings: TraceSettings) -> Trace:
    refuse_settings(path, settings, "parquet", but=TABLE_SETTINGS)
    return read_files(path, settings, "parquet", "Parquet", frames.parquet)


def read_memory(table: Any, settings: TraceSettings) -> Trace:
    """A data frame, a dict of arrays, or one array of ids."""
    refuse_settings("trace", settings, "a table in memory", but=TABLE_SETTINGS)
    if isinstance(table, list | tuple) and table and isinstance(table[0], dict):
        table = {name: [row.get(name) for row in table] for name in {name: 0 for row in table for name in row}}
    elif frames.is_one_column(table):
        table = {"item": table}
    return _read("trace", [frames.in_memory(table, "trace")], settings, ["Read from memory."])


def files_of(path: Path, settings: TraceSettings, format_name: str) -> list[Path]:
    """The files of a trace, which are all in one format."""
    files = rotation.parts(path)
    for file in files if settings.format is None and len(files) > 1 else ():
        if (other := detection.format_of_file(file)) != format_name:
            raise InputError(
                f"{path} mixes formats: {rotation.any_part(path).name} is {format_name} and {file.name} is {other}. "
                "Give one file, or a folder that holds only one trace's files."
            )
    return files


def read_files(
    path: Path, settings: TraceSettings, format_name: str, title: str, open_file: Callable[[Path], Table]
) -> Trace:
    files = files_of(path, settings, format_name)
    notes = [f"Read as {title}.", *rotation.describe(path, files)]
    trace = _read(str(path), map(open_file, files), settings, notes, cacheable_only=format_name == "access_log")
    return replace(trace, files=tuple(files))


def _read(
    source: str, tables: Iterable[Table], settings: TraceSettings, notes: list[str], cacheable_only: bool = False
) -> Trace:
    check_settings(settings)
    pieces: list[dict[str, Column]] = []
    skipped: Counter[str] = Counter()
    held = 0
    for table in tables:
        positions = _positions(table, settings)
        tested = filters.positions(table, positions, settings)
        wanted = positions | tested
        columns = table.columns(wanted.values(), _numeric(wanted, settings))
        pieces.append({name: columns[at] for name, at in wanted.items()})
        skipped.update(table.skipped)
        held += int(sum(column.cells.estimated_size() for column in columns.values()))
        check_length(source, held, "has columns of more than")
        if len(pieces) == 1:
            shown = {role: at for role, at in positions.items() if role != "date"}
            notes += describe(table.names, shown, wanted.values())
        elif pieces[-1].keys() != pieces[0].keys():
            raise InputError(
                f"{table.source} and {pieces[0]['item'].source} differ in their columns: only one has the "
                f"{min(pieces[-1].keys() ^ pieces[0].keys())}. Keep only one trace's files in the folder."
            )
        else:
            _refuse_renamed(pieces[0], pieces[-1])
    whole = {name: joined(source, [piece[name] for piece in pieces]) for name in pieces[0]}
    notes += describe_skipped(skipped)
    refuse_empty(whole["item"])
    whole = filters.apply(whole, settings, notes, cacheable_only)
    if "date" in whole:
        whole["time"] = _with_date(whole["time"], whole.pop("date"), notes)
    return to_trace(web.keyed(whole, settings.key, notes), settings, notes)


def _positions(table: Table, settings: TraceSettings) -> dict[str, int]:
    names = table.names
    positions = web.vocabulary(names, settings).assign(table.source, names)
    if settings.key is None and not web.is_address(names[positions["item"]]):
        positions = {role: at for role, at in positions.items() if role not in web.PARTS or role in settings.columns}
    dates = roles.called(names, "date")
    if "time" in positions and len(dates) == 1 and dates[0] not in positions.values():
        positions["date"] = dates[0]
    return positions


def _numeric(wanted: dict[str, int], settings: TraceSettings) -> list[int]:
    found = [wanted[role] for role in ("time", "size") if role in wanted and settings.decimal != "comma"]
    return [at for at in found if list(wanted.values()).count(at) == 1]


def _refuse_renamed(first: dict[str, Column], later: dict[str, Column]) -> None:
    """A name can carry a unit."""
    for role, column in first.items():
        if roles.plain(column.name) != roles.plain(later[role].name):
            raise InputError(
                f"the {role} is {column.name!r} in {column.source}, but {later[role].name!r} in {later[role].source}. "
                "Give the files one header."
            )


def _with_date(time: Column, date: Column, notes: list[str]) -> Column:
    """Joins a column of dates to a column of clock times."""
    if not time.cells.head(1).cast(pl.String).str.contains(r"^\s*[0-9]{1,2}:[0-9]{2}").any():
        notes.append(f"Column {date.name!r} is not used, since {time.name!r} holds more than a time of day.")
        return time
    notes.append(f"Column {date.name!r} gives the day of each time.")
    text = date.text.str.strip_chars() + " " + time.text.str.strip_chars()
    return replace(time, name=f"{date.name} {time.name}", cells=text)
