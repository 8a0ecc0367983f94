"""Reads tables of requests: from one file, from a folder of them, or from memory."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from cachebench.config.schema import TraceSettings
from cachebench.errors import InputError
from cachebench.readers import detection
from cachebench.readers.files import rotation
from cachebench.readers.logs import cache_key, header_sizes, http_status
from cachebench.readers.refusals import refuse_settings
from cachebench.readers.tables import datetime_columns, frames
from cachebench.readers.tables.column import Column
from cachebench.readers.tables.delimited import Delimited
from cachebench.readers.tables.joiner import TableJoiner
from cachebench.readers.tables.opening import Table, describe, describe_skipped, refuse_empty, refuse_row_numbers
from cachebench.readers.traces import filters, roles
from cachebench.readers.traces.fields import check_settings, to_trace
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
    """Reads a trace from a data frame, a dict of arrays, a list of dicts or one array of ids."""
    refuse_settings("trace", settings, "a table in memory", but=TABLE_SETTINGS)
    if isinstance(table, list | tuple) and table and isinstance(table[0], dict):
        table = {name: [row.get(name) for row in table] for name in {name: 0 for row in table for name in row}}
    elif isinstance(table, list | tuple) and table and isinstance(table[0], list | tuple):
        raise InputError("trace is a list of rows with no column names. Give a list of dicts, or a dict of columns.")
    elif frames.is_one_column(table):
        table = table.to_frame("item") if frames.is_timed(table) else {"item": table}
    return _read("trace", [frames.in_memory(table, "trace")], settings, ["Read from memory."])


def files_of(path: Path, settings: TraceSettings, format_name: str) -> list[Path]:
    """Lists the files of a trace, and refuses a folder in which they are detected as different formats."""
    files = rotation.parts(path)
    for file in files if settings.format is None and len(files) > 1 else ():
        if (other := detection.format_of_file(file)) != format_name:
            raise InputError(
                f"{path} mixes formats: {rotation.any_part(path).name} is {format_name} and {file.name} is {other}. "
                "Give one file, or a folder that holds only one trace's files."
            )
    return files


def read_files(
    path: Path,
    settings: TraceSettings,
    format_name: str,
    title: str,
    open_file: Callable[[Path], Table],
    cacheable_only: bool = False,
    by_squid: bool = False,
) -> Trace:
    """Reads a file, or a folder of files, as one trace. `open_file` opens each file as a table.

    `cacheable_only` applies the default filters on the HTTP method and status. `by_squid` marks a log that Squid wrote:
    its sizes include the reply's headers, and its URLs may have had their queries cut off.
    """
    files = files_of(path, settings, format_name)
    notes = [f"Read as {title}.", *rotation.describe(path, files)]
    trace = _read(str(path), map(open_file, files), settings, notes, cacheable_only, by_squid)
    return replace(trace, files=tuple(files))


def _read(
    source: str,
    tables: Iterable[Table],
    settings: TraceSettings,
    notes: list[str],
    cacheable_only: bool = False,
    by_squid: bool = False,
) -> Trace:
    """Joins the tables, filters their rows, builds the cache key, and converts the columns to a `Trace`."""
    check_settings(settings)
    joiner = TableJoiner(source)
    for table in tables:
        positions = _positions(table, settings)
        tested = filters.positions(table, positions, settings)
        wanted = positions | tested
        columns = table.columns(wanted.values(), _numeric(wanted, settings))
        joiner.add(table, wanted, {name: columns[at] for name, at in wanted.items()})
        if len(joiner.by_file) > 1:
            _refuse_different_columns(joiner.by_file[0], joiner.by_file[-1], table.source)
    whole, header = joiner.columns(), joiner.header
    refuse_empty(whole["item"])
    later = describe_skipped(joiner.skipped)
    with_headers = by_squid or header_sizes.include_headers(whole)
    whole |= cache_key.file_column([piece["item"] for piece in joiner.by_file], settings)
    whole = cache_key.resolve_url_columns(filters.apply(whole, settings, later, cacheable_only), settings)
    if by_squid:
        cache_key.refuse_cut_queries(whole["item"], settings.key)
    file = whole.pop("file", None)
    shown = {
        role: header.index(column.name) for role, column in whole.items() if not datetime_columns.is_extra_time(role)
    }
    used = {at for name, at in joiner.positions.items() if name in tested or name == "date"} | set(shown.values())
    if "item" not in settings.columns and len(used) < sum(map(bool, header)):
        refuse_row_numbers(whole["item"], "columns.item")
    notes += describe(header, shown, used) + later
    whole = datetime_columns.merge_date_and_time(whole, roles.Vocabulary(settings.columns), notes)
    whole = cache_key.with_cache_key(whole | ({"file": file} if file else {}), settings.key, notes)
    trace = to_trace(http_status.drop_non_object_sizes(whole, notes), settings, notes)
    return header_sizes.without_header_jitter(trace) if with_headers else trace


def _positions(table: Table, settings: TraceSettings) -> dict[str, int]:
    positions = cache_key.positions(table.source, table.names, settings)
    return positions | datetime_columns.extra_time_columns(table.names, positions, roles.Vocabulary(settings.columns))


def _numeric(wanted: dict[str, int], settings: TraceSettings) -> list[int]:
    """Returns the positions of the time and size columns whose text is not needed, because nothing else uses them."""
    found = [wanted[role] for role in ("time", "size") if role in wanted and settings.decimal != "comma"]
    return [at for at in found if list(wanted.values()).count(at) == 1]


def _refuse_different_columns(first: dict[str, Column], later: dict[str, Column], later_source: str) -> None:
    """Refuses two files whose columns differ in their roles, or in their names, since a name can carry a unit."""
    if later.keys() != first.keys():
        odd = min(later.keys() ^ first.keys()).removeprefix("maybe_")
        raise InputError(
            f"{later_source} and {first['item'].source} differ in their columns: only one has the {odd}. "
            "Keep only one trace's files in the folder."
        )
    for role, column in first.items():
        if len({(roles.plain(name), roles.unit_in(name, role)) for name in (column.name, later[role].name)}) > 1:
            raise InputError(
                f"the {role} is {column.name!r} in {column.source}, but {later[role].name!r} in {later[role].source}. "
                "Give the files one header."
            )
