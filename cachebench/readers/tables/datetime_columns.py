"""Merges a date column and a time-of-day column, and refuses a table in which the column of times is ambiguous."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from cachebench.errors import InputError
from cachebench.readers.tables.column import Column
from cachebench.readers.traces.roles import Vocabulary, find_by_name, words

_TIME_WORD = r"time|\bdate|stamp|zeit|datum|fecha|\b(at|on|ts|when|day|created)$"
_GUESS = "maybe_time_"
_CLOCK = r"[0-9]{1,2}:[0-9]{2}"
# A date, or a Unix time.
_ABSOLUTE = r"[0-9]{1,4}[-/. ]\w{1,3}[-/. ][0-9]|[0-9]{9}|(19|20)[0-9]{6}\b"


def extra_time_columns(header: Sequence[str], positions: Mapping[str, int], vocabulary: Vocabulary) -> dict[str, int]:
    """Returns the positions of further columns that may hold times, for `merge_date_and_time` to examine.

    In a table with a time column, that is a date column. In a table without one, it is every column whose name suggests
    a time.
    """
    rest = ["" if at in positions.values() else name for at, name in enumerate(header)]
    if "time" in positions:
        found = find_by_name(rest, "date") or (
            [] if "time" in vocabulary.named else vocabulary.candidates(rest, "time")
        )
        return {"date": found[0]} if found else {}
    found = [at for at, name in enumerate(rest) if re.search(_TIME_WORD, " ".join(words(name)))]
    return {} if "time" in vocabulary.named else {f"{_GUESS}{at}": at for at in found}


def is_extra_time(role: str) -> bool:
    """Whether this role is one that `extra_time_columns` adds."""
    return role == "date" or role.startswith(_GUESS)


def merge_date_and_time(columns: Mapping[str, Column], vocabulary: Vocabulary, notes: list[str]) -> dict[str, Column]:
    """Returns the columns without the extra time columns. A date is merged into a time that is only a time of day."""
    for role, column in columns.items():
        if role.startswith(_GUESS) and _starts(column, _ABSOLUTE):
            raise InputError(
                f"{column.source}: column {column.name!r} holds times, but perhaps not those of the requests. "
                f"Say which: {vocabulary.setting}.time={column.name} or {vocabulary.setting}.time=none."
            )
    date, columns = columns.get("date"), {role: column for role, column in columns.items() if not is_extra_time(role)}
    if date is None:
        return columns
    time = columns["time"]
    if _starts(time, _CLOCK):
        notes.append(f"Column {date.name!r} gives the day of each time.")
        # Spreadsheets and data frames append 00:00:00 to a plain date.
        day = date.text.str.strip_chars().str.replace(r"[ T]0?0:00(:00(\.0+)?)?$", "")
        text = day + " " + time.text.str.strip_chars()
        return columns | {"time": replace(time, name=f"{date.name} {time.name}", cells=text)}
    if "time" not in vocabulary.named and _starts(date, _ABSOLUTE) and not _starts(time, _ABSOLUTE):
        raise InputError(
            f"{time.source}: the time could be column {time.name!r} or {date.name!r}, of which only the second has "
            f"dates. Say which: {vocabulary.setting}.time=NAME."
        )
    notes.append(f"Column {date.name!r} is not used, since {time.name!r} is no time of day.")
    return columns


def _starts(column: Column, pattern: str) -> bool:
    return re.match(pattern, str(column.cells[0]).strip()) is not None
